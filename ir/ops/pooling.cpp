// The largest element or the mean of each window of an image.
#include <cmath>

#include "ir/ops/windows.h"

namespace shapefuzz::ops {
namespace {

using namespace structure;

constexpr int tap_axis = -2;

std::vector<Slide> pool_slides(Inference& in, int axes, std::optional<int> dilation) {
  std::vector<Slide> along = slides(in, per_axis(in, 1, axes, 1), 2, 3, dilation);
  for (const Slide& slide : along)
    in.require_at_most(slide.padding * 2, slide.kernel, "the padding can be at most half of the kernel");
  return along;
}

/// Windows of uneven sizes that cover one axis with as many outputs as the second operand asks for.
Taps adaptive_axis(Inference& in, int axes, int axis) {
  const Expr length = image_dims(in, axes)[axis];
  const OperandList asked = items(in, 1, axes);
  if (std::ssize(asked) != axes) invalid("`output_size` must have {} entries, not {}", axes, asked.size());
  if (!asked[axis].is<Expr>() && (!asked[axis].is<None>() || !in.has(1) || axes == 1))
    invalid("`output_size` must hold integers");
  const Expr count = asked[axis].is<None>() ? length : asked[axis].as<Expr>();
  const Expr divisor = max(count, 1);
  const Expr widest = divisor == 1 ? length : floor_div(length - 1, divisor) + 2;
  const Term scaled = in.builder().arange(count) * length;
  const Term start = scaled("floor_divide", divisor);
  const Term end = (scaled + (length + divisor - 1))("floor_divide", divisor);
  const Term at = in.builder().arange(widest).reshape({widest, 1}) + start;
  return Taps::at(at, length, at("lt", end));
}

/// The first of the largest elements wins, or else the last NaN.
void largest(Inference& in, Taps taps, bool with_indices, bool may_miss_image) {
  const Term x = in.term(0);
  if (taps.weight) {
    // A tap outside the image repeats the first one inside it, and so changes nothing.
    const Term first = where(*taps.weight, taps.place, product(taps.image) - 1)("amin", 0);
    taps.place = where(*taps.weight, taps.place, first);
  }
  const Term windows = taps.read(x);
  const std::vector<Term> best = in.builder().all("max", {windows, tap_axis, true});
  Term values = best[0];
  Term indices = taps.place.expand(windows.dims())("gather", tap_axis, best[1]);
  if (is_float(x.dtype())) {
    const Term last_nan = where(windows("isnan"), taps.place, 0)("amax", tap_axis, true);
    const Term has_nan = values("isnan");
    const Term image = x("flatten", -std::ssize(taps.image))("unsqueeze", tap_axis);
    values = where(has_nan, image("gather", -1, last_nan), values);
    indices = where(has_nan, last_nan, indices);
  }
  if (may_miss_image && taps.weight)
    values =
        where((*taps.weight)("any", 0), values, is_float(x.dtype()) ? Operand(-HUGE_VAL) : info(x.dtype()).range.lo);
  in.result(taps.unflattened(values("select", tap_axis, 0)), false);
  if (with_indices) in.result(taps.unflattened(indices("select", tap_axis, 0)), false);
}

template <int axes>
void max_pool(Inference& in) {
  const Dims image = image_dims(in, axes);
  const std::vector<Slide> along = pool_slides(in, axes, 4);
  bool may_miss_image = false;  // A dilated window can step over all of it.
  const Taps taps = Taps::across(axes, [&](int axis) {
    may_miss_image |= along[axis].padding != 0 && !provably_at_most(along[axis].dilation, image[axis]);
    return along[axis].taps(in.builder(), image[axis], along[axis].count(in, image[axis], in.flag(5)));
  });
  largest(in, taps, in.flag(6), may_miss_image);
}

template <int axes>
void adaptive_max_pool(Inference& in) {
  largest(in, Taps::across(axes, [&](int axis) { return adaptive_axis(in, axes, axis); }), in.flag(2), false);
}

Term taps_counted(const Taps& taps) {
  return taps.weight ? (*taps.weight)("sum", 0) : taps.place.builder().full({}, taps.place.dim(0), DType::i64);
}

void average(Inference& in, const Taps& taps, const Term& divisor) {
  const Term total = widened(taps.read_masked(in.term(0)))("sum", tap_axis);
  // Integers are divided as in C.
  const Term mean =
      is_float(total.dtype()) ? total / divisor : (total - total("fmod", divisor))("floor_divide", divisor);
  in.result(taps.unflattened(mean.to(in.dtype(0))), false);
}

template <int axes>
void avg_pool(Inference& in) {
  constexpr int count_include_pad = 5;
  constexpr int divisor_override = 6;
  Builder& builder = in.builder();
  const Dims image = image_dims(in, axes);
  const std::vector<Slide> along = pool_slides(in, axes, std::nullopt);
  const Taps taps = Taps::across(axes, [&](int axis) {
    if (axes == 3)
      in.require_at_most(along[axis].kernel, image[axis], "in three dimensions the kernel must fit the input");
    return along[axis].taps(builder, image[axis], along[axis].count(in, image[axis], in.flag(4)));
  });
  if (axes > 1 && in.has(divisor_override)) {
    if (in.constant(divisor_override) == 0) invalid("the divisor cannot be 0");
    average(in, taps, builder.full({}, in.size(divisor_override), DType::i64));
    return;
  }
  // Padding counts if asked, but what overhangs the padding never does.
  const auto over_padded = [&](int axis) {
    Slide slide = along[axis];
    const Expr padded = image[axis] + (std::exchange(slide.padding, 0) * 2);
    return slide.taps(builder, padded, taps.outputs[axis]);
  };
  average(in, taps, taps_counted(in.flag(count_include_pad) ? Taps::across(axes, over_padded) : taps));
}

/// Kernels divide by one side of the window after the other. In three dimensions they do it all in the dtype.
template <int axes>
void adaptive_avg_pool(Inference& in) {
  std::vector<Taps> sides;
  const Taps taps = Taps::across(axes, [&](int axis) { return sides.emplace_back(adaptive_axis(in, axes, axis)); });
  const Term windows = taps.read_masked(in.term(0));
  Term mean = taps.unflattened(running_sum(axes == 3 ? windows : widened(windows), tap_axis));
  for (int axis = 0; axis < axes; ++axis) mean = mean / along(taps_counted(sides[axis]), axis, axes);
  in.result(mean.to(in.dtype(0)), false);
}

}  // namespace

std::vector<OpRecord> pooling() {
  const std::vector<Param> window{tensor(), constants("kernel_size"), constants("stride") | None{},
                                  constants("padding") | 0};
  const auto pool = [](std::string_view name, std::vector<Param> params, const std::vector<Param>& more,
                       void (*infer)(Inference&), DTypeSet dtypes) {
    params.insert(params.end(), more.begin(), more.end());
    return formula(name, std::move(params), infer, {.dtypes = dtypes, .torch = functional(name)});
  };
  const std::vector<Param> adaptive{tensor(), varied("output_size")};
  const std::vector<Param> of_max{constants("dilation") | 1, flag("ceil_mode"), flag("return_indices")};
  const std::vector<Param> of_avg1d{flag("ceil_mode"), flag("count_include_pad") | true};
  const std::vector<Param> of_avg{of_avg1d[0], of_avg1d[1], constant("divisor_override") | None{}};
  constexpr DTypeSet averaged = dtypes::floats | DTypeSet{DType::i64};
  return in_family(Family::network,
                   {
                       pool("max_pool1d", window, of_max, max_pool<1>, dtypes::floats),
                       pool("max_pool2d", window, of_max, max_pool<2>, dtypes::numbers),
                       pool("max_pool3d", window, of_max, max_pool<3>, dtypes::numbers),
                       pool("avg_pool1d", window, of_avg1d, avg_pool<1>, averaged),
                       pool("avg_pool2d", window, of_avg, avg_pool<2>, averaged),
                       pool("avg_pool3d", window, of_avg, avg_pool<3>, {DType::f32, DType::f64, DType::i64}),
                       pool("adaptive_max_pool1d", adaptive, {of_max.back()}, adaptive_max_pool<1>, dtypes::floats),
                       pool("adaptive_max_pool2d", adaptive, {of_max.back()}, adaptive_max_pool<2>, dtypes::floats),
                       pool("adaptive_max_pool3d", adaptive, {of_max.back()}, adaptive_max_pool<3>, dtypes::floats),
                       pool("adaptive_avg_pool1d", adaptive, {}, adaptive_avg_pool<1>, dtypes::floats),
                       pool("adaptive_avg_pool2d", adaptive, {}, adaptive_avg_pool<2>, dtypes::floats),
                       pool("adaptive_avg_pool3d", adaptive, {}, adaptive_avg_pool<3>, dtypes::floats),
                   });
}

}  // namespace shapefuzz::ops
