// Convolution as a matrix product with the image's windows, and the ops that take an image to windows and back.
#include "ir/ops/windows.h"

namespace shapefuzz::ops {
namespace {

using namespace structure;

Taps sliding_taps(Inference& in, const std::vector<Slide>& along, const Dims& image) {
  return Taps::across(static_cast<int>(image.size()), [&](int axis) {
    return along[axis].taps(in.builder(), image[axis], along[axis].count(in, image[axis]));
  });
}

void im2col(Inference& in) {
  const Taps taps = sliding_taps(in, slides(in, per_axis(in, 1, 2, 1), 4, 3, 2), image_dims(in, 2));
  in.result(taps.read_masked(in.term(0))("flatten", -3, -2), true);
}

void col2im(Inference& in) {
  require_rank(in, 0, 2, 3);
  const Dims image = per_axis(in, 1, 2, 1);
  const Taps taps = sliding_taps(in, slides(in, per_axis(in, 2, 2, 1), 5, 4, 3), image);
  const Term x = in.term(0);
  in.require_at_most(1, x.dim(-2), "only the batch can be empty");
  in.require_equal(x.dim(-1), taps.place.dim(1), "there must be a column for each window");
  const Term columns = x("unflatten", -2, OperandList{-1, taps.place.dim(0)});
  const Term zeros = in.builder().full(joined(leading(columns.dims(), x.rank() - 1), image), 0, x.dtype());
  in.result(taps.add_to(zeros, columns), true);
}

/// The operands that both directions of convolution have, checked.
struct Convolution {
  static constexpr int weight = 1;
  static constexpr int bias = 2;
  static constexpr int stride = 3;
  static constexpr int padding = 4;
  static constexpr int groups_param = 6;

  Convolution(Inference& in, int axes, int dilation, bool transposed)
      : image(image_dims(in, axes)), batch(leading(in.dims(0), in.rank(0) - axes - 1)), groups(in.size(groups_param)) {
    require_rank(in, weight, axes + 2, axes + 2);
    for (const int param : {weight, bias}) require_dtype(in, param, {in.dtype(0)});
    if (in.constant(groups_param) < 1) invalid("`groups` must be positive");
    const Dims& filter = in.dims(weight);
    for (const Expr& dim : filter) in.require_at_most(1, dim, "the weight cannot be empty");
    along = slides(in, trailing(filter, axes), stride, padding, dilation);
    taps = product(trailing(filter, axes));
    const Expr share = floor_div(filter[0], groups);
    in.require_equal(share * groups, filter[0], "the first size of the weight must be divisible by `groups`");
    inputs = transposed ? share : filter[1];
    outputs = transposed ? filter[1] : share;
    in.require_equal(in.dims(0)[batch.size()], inputs * groups,
                     "the input must have the channels that the weight takes");
    require_dims(in, bias, {outputs * groups});
  }

  /// The bias is one more term of each dot product, since kernels may add it first as well as last.
  Term apply(Inference& in, const Term& filter, const Taps& windows) const {
    Term rows = filter.reshape({groups, outputs, inputs * taps});
    Term columns =
        windows.read_masked(in.term(0)).reshape(joined(batch, {groups, inputs * taps, windows.place.dim(1)}));
    if (in.has(bias)) {
      rows = in.builder()("cat", {OperandList{rows, in.term(bias).reshape({groups, outputs, 1})}, -1});
      columns = columns("pad", OperandList{0, 0, 0, 1}, "constant", 1);
    }
    return rows("matmul", columns).reshape(joined(joined(batch, {groups * outputs}), windows.outputs));
  }

  Dims image;
  Dims batch;
  Expr groups;
  Expr inputs;   ///< Channels in a group.
  Expr outputs;  ///< Channels in a group.
  Expr taps;
  std::vector<Slide> along;
};

template <int axes>
void conv(Inference& in) {
  const Convolution c(in, axes, 5, false);
  in.result(c.apply(in, in.term(Convolution::weight), sliding_taps(in, c.along, c.image)), false);
}

/// For each of `count` outputs, the inputs whose windows reach it.
Taps reaching(Builder& builder, const Slide& slide, const Expr& length, const Expr& count) {
  const Term distance = Slide{slide.kernel, 1, -slide.padding, -slide.dilation}.coordinates(builder, count);
  const Term source = distance("floor_divide", slide.stride);
  const Term on_grid = distance("remainder", slide.stride)("eq", 0);
  return Taps::at(source, length, on_grid("logical_and", within(source, 0, length)));
}

/// Adds up the taps' shares one by one in the dtype, as PyTorch's kernels for the half types do.
Term spread(Inference& in, const Convolution& c, const Term& filter, const Dims& grown) {
  const int axes = static_cast<int>(grown.size());
  const Taps windows =
      Taps::across(axes, [&](int axis) { return c.along[axis].taps(in.builder(), grown[axis], c.image[axis]); });
  const Term rows = filter("transpose", 2, 3).reshape({c.groups, c.outputs * c.taps, c.inputs});
  const Term shares = rows("matmul", in.term(0).reshape(joined(c.batch, {c.groups, c.inputs, product(c.image)})));
  const Dims channels = joined(c.batch, {c.groups * c.outputs});
  const Term base = in.has(Convolution::bias) ? along(in.term(Convolution::bias), 0, axes + 1)
                                              : in.builder().full({}, 0, filter.dtype());
  const Term columns = shares.reshape(joined(channels, windows.place.dims()));
  return windows.add_to(base.expand(joined(channels, grown)), columns);
}

template <int axes>
void conv_transpose(Inference& in) {
  const Convolution c(in, axes, 7, true);
  const Dims extra = per_axis(in, 5, axes, 0);
  Dims grown;
  for (int axis = 0; axis < axes; ++axis) {
    const Slide& slide = c.along[axis];
    in.require_at_most(extra[axis] + 1, max(slide.stride, slide.dilation),
                       "`output_padding` must be less than the stride or the dilation");
    grown.push_back(((c.image[axis] - 1) * slide.stride) - (slide.padding * 2) + slide.span() + extra[axis]);
    in.require_at_most(1, grown.back(), "the padding leaves no output");
  }
  const Term filter = in.term(Convolution::weight).reshape({c.groups, c.inputs, c.outputs, c.taps})("transpose", 1, 2);
  const auto sources = [&](int axis) { return reaching(in.builder(), c.along[axis], c.image[axis], grown[axis]); };
  in.result(is_half(filter.dtype()) ? spread(in, c, filter, grown) : c.apply(in, filter, Taps::across(axes, sources)),
            false);
}

}  // namespace

std::vector<OpRecord> convolution() {
  const Param stride = constants("stride") | 1;
  const Param padding = constants("padding") | 0;
  const Param dilation = constants("dilation") | 1;
  const Param groups = constant("groups") | 1;
  const Param bias = tensor("bias") | None{};
  const auto forward = [&](std::string_view name, void (*infer)(Inference&)) {
    return formula(name, {tensor(), tensor("weight"), bias, stride, varied("padding") | 0, dilation, groups}, infer,
                   {.dtypes = dtypes::floats | DTypeSet{DType::i64}, .torch = functional(name)});
  };
  const auto transposed = [&](std::string_view name, void (*infer)(Inference&)) {
    return formula(
        name, {tensor(), tensor("weight"), bias, stride, padding, constants("output_padding") | 0, groups, dilation},
        infer, {.dtypes = dtypes::floats | DTypeSet{DType::i64}, .torch = functional(name)});
  };
  constexpr DTypeSet foldable = dtypes::floats | dtypes::boolean;
  return in_family(
      Family::network,
      {
          formula("im2col", {tensor(), constants("kernel_size"), dilation, padding, stride}, im2col,
                  {.dtypes = foldable, .torch = functional("unfold")}),
          formula("col2im", {tensor(), varied("output_size"), constants("kernel_size"), dilation, padding, stride},
                  col2im, {.dtypes = foldable, .torch = functional("fold")}),
          forward("conv1d", conv<1>),
          forward("conv2d", conv<2>),
          forward("conv3d", conv<3>),
          transposed("conv_transpose1d", conv_transpose<1>),
          transposed("conv_transpose2d", conv_transpose<2>),
          transposed("conv_transpose3d", conv_transpose<3>),
      });
}

}  // namespace shapefuzz::ops
