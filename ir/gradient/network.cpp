// Gradients of the ops whose backward pass is one fused kernel.
//
// Each is the gradient of the op's formula. A kernel groups the same terms in another way, so its roundings go by the
// size of those terms and not by that of the result, and each rule says what that size is.
#include <cmath>

#include "ir/gradient/tape.h"
#include "ir/ops/structure.h"

namespace shapefuzz::gradient {
namespace {

using Op = const Backward&;
using ops::widened;
using ops::structure::joined;
using ops::structure::spliced;
using ops::structure::trailing;

/// What differently grouped formulas may lose, in roundings of their terms.
constexpr int regrouping = 6;

/// The gradients of the expansion of `op` on `operands`, by parameter. Only those that are wanted are there.
std::map<int, Term> through_formula(Op op, OperandList operands, const Term& seed) {
  Builder& builder = op.builder();
  std::vector<int> params;
  std::vector<ValueId> leaves;
  for (int param = 0; param < std::ssize(operands); ++param) {
    if (!op.wants(param)) continue;
    params.push_back(param);
    leaves.push_back(builder("alias", {operands[param]}).id());  // One tensor may be given twice.
    operands[param] = leaves.back();
  }
  Node node{.op = op.node().op, .operands = std::move(operands)};
  infer(builder.graph(), node);
  std::vector<Node> steps;
  Tape tape(builder.graph(), steps, leaves);
  tape.record(*node.expansion);
  const std::vector<Term> found =
      tape.backward({{tape.read(node.expansion->outputs[0]), tape.builder().term(seed.id())}});
  for (Node& step : steps) builder.add(std::move(step));
  std::map<int, Term> gradients;
  for (size_t i = 0; i < params.size(); ++i) gradients.emplace(params[i], builder.term(found[i].id()));
  return gradients;
}

/// Summed over the axes along which it does not have `dims`.
Term summed_to(const Term& terms, const Dims& dims) {
  const int added = terms.rank() - static_cast<int>(dims.size());
  OperandList axes;
  for (int axis = 0; axis < terms.rank(); ++axis)
    if (axis < added || terms.dim(axis) != dims[axis - added]) axes.emplace_back(axis);
  const Term sum = axes.empty() ? terms : terms("sum", axes, true);
  return added > 0 ? sum.reshape(trailing(sum.dims(), sum.rank() - added)) : sum;
}

/// The terms that add up to each element of a gradient.
struct Terms {
  Term magnitude;  ///< Their absolute values, added up.
  Expr count = 0;  ///< Where kernels for the half types may keep the running sum in the dtype.
};

void give_within(Op op, const std::function<Terms(int param)>& terms_of) {
  // Kernels differ in which zeros they multiply by, which decides where an infinity turns into NaN.
  Term poison = (widened(op.g()) * 0)("sum");
  for (int param = 0; param < std::ssize(op.node().operands); ++param)
    if (op.is_tensor(param) && is_float(op.dtype(param)) && op.node().op->params[param].name != "attn_mask")
      poison = poison + (widened(op.term(param)) * 0)("sum");
  const DTypeInfo& format = info(op.g().dtype());
  for (const auto& [param, gradient] : through_formula(op, op.node().operands, op.g())) {
    const auto [magnitude, count] = terms_of(param);
    const Term terms =
        summed_to(magnitude, gradient.dims()).to(DType::f64) + poison + std::ldexp(1.0, 1 - format.max_exponent);
    const Expr roundings = (is_half(op.g().dtype()) ? count : 0) + regrouping;
    op.give(param, gradient("give_or_take", terms * roundings * std::ldexp(1.0, -format.precision)));
  }
}

/// How many elements of the result there are for each channel, whose axis is `axis`.
Expr per_channel(Op op, int axis) { return product(spliced(op.g().dims(), axis, 1, {})); }

/// For an op that is linear in each tensor, the same gradients of absolute values are the sizes of the terms.
std::map<int, Term> of_absolute_values(Op op, int tensors) {
  OperandList operands = op.node().operands;
  for (int param = 0; param < tensors; ++param)
    if (op.has(param)) operands[param] = op.term(param)("abs");
  return through_formula(op, std::move(operands), op.g()("abs"));
}

void convolution(Op op) {
  const std::map<int, Term> sizes = of_absolute_values(op, 3);
  const int axes = op.rank(1) - 2;
  const Expr taps = product(trailing(op.dims(1), axes));
  give_within(op, [&](int param) {
    return Terms{sizes.at(param), param == 0 ? taps : per_channel(op, op.rank(0) - axes - 1)};
  });
}

/// Its formula already adds up the gradient in the dtype.
void weighted_sums(Op op) {
  give_within(op, [sizes = of_absolute_values(op, 0)](int param) { return Terms{sizes.at(param)}; });
}

void grid_sample(Op op) {
  give_within(op, [&](int param) -> Terms {
    if (param == 0) return {of_absolute_values(op, 0).at(0)};
    // A slope is a signed sum of the taps, none larger than the peak of the image, times the length of an axis.
    const Dims image = trailing(op.dims(0), op.rank(0) - 2);
    const Term peak = op.term(0)("abs")("flatten", 2)("amax", 2, true);
    const Term slopes = (op.g()("abs")("flatten", 2) * peak)("sum", 1);
    const Expr longest = max(image.front(), max(image[1], image.back()));
    return {slopes.reshape(spliced(op.dims(1), op.rank(1) - 1, 1, {1})) * longest, op.dims(0)[1]};
  });
}

/// How a norm sees its input.
struct Norm {
  Dims grouped;  ///< A shape of the input in which each set of statistics spans `axes`.
  Operand axes;
  Dims parameters;  ///< A shape of the weight that broadcasts to the input.
  int weight;
  Operand eps;
  bool centered = true;
  bool running = false;  ///< The statistics are the second and third operands.
};

/// Kernels subtract the mean last, so their terms go by `x` and not by its distance from the mean.
void normalization(Op op, const Norm& norm) {
  const auto mean = [&](const Term& x) { return x("mean", norm.axes, true); };
  const auto given = [&](int param) { return widened(op.term(param)).reshape({op.dims(0)[1], 1}); };
  const Term x = widened(op.term(0)).reshape(norm.grouped);
  const Term centered = norm.centered ? x - mean(x) : x;
  const Term inverse = (norm.running ? given(2) : mean(centered * centered))("add", norm.eps)("rsqrt");
  const Term reach = ((x("abs") + (norm.running ? given(1)("abs") : mean(x * x)("sqrt"))) * inverse) + 1;
  const Term g = widened(op.g())("abs");
  give_within(op, [&](int param) -> Terms {
    if (param != 0) {
      const Term sum = summed_to(param == norm.weight ? g * reach.reshape(g.dims()) : g, norm.parameters);
      return {sum.reshape(op.dims(param)), floor_div(product(g.dims()), max(product(norm.parameters), 1))};
    }
    Term scaled = g.reshape(norm.grouped);
    if (op.has(norm.weight)) {
      const Term weight = op.term(norm.weight)("abs").reshape(norm.parameters).expand(g.dims()).reshape(norm.grouped);
      // Kernels may fold the weight into the inverse first, and if that overflows no gradient is small enough.
      scaled = (scaled * weight) + (inverse * weight * 0);
    }
    return {(inverse * (norm.running ? scaled : reach * (scaled + mean(scaled * reach)))).reshape(g.dims())};
  });
}

template <bool centered>
void row_norm(Op op) {
  const int count = static_cast<int>(op.sizes(1).size());
  const Dims row = trailing(op.dims(0), count);
  const int eps = centered ? 4 : 3;
  const double machine_eps = std::ldexp(1.0, 1 - info(widened(op.g()).dtype()).precision);
  normalization(op, {.grouped = spliced(op.dims(0), op.rank(0) - count, count, {product(row)}),
                     .axes = -1,
                     .parameters = row,
                     .weight = 2,
                     .eps = op.has(eps) ? op.operand(eps) : machine_eps,
                     .centered = centered});
}

Norm over_channels(Op op, const Expr& groups, int weight, int eps) {
  const Dims& dims = op.dims(0);
  const Expr share = groups == dims[1] ? 1 : floor_div(dims[1], groups);
  return {.grouped = {dims[0], groups, share * product(std::span(dims).subspan(2))},
          .axes = -1,
          .parameters = joined({dims[1]}, Dims(dims.size() - 2, 1)),
          .weight = weight,
          .eps = op.operand(eps)};
}

template <bool over_batch>
void channel_norm(Op op) {
  Norm norm = over_channels(op, op.dims(0)[1], 3, 7);
  if (over_batch) norm.axes = OperandList{0, 2};
  norm.running = !op.flag(5);
  normalization(op, norm);
}

void attention(Op op) {
  enum Parameter : uint8_t { query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa };
  // Backward kernels compute the weights again, from the scores and with a fast exponential.
  constexpr double fast_exp = 8;
  Builder& builder = op.builder();
  const auto size_of = [&](int param) {
    const Term x = widened(op.term(param))("abs");
    if (param == query || !op.flag(enable_gqa)) return x;
    return x("repeat_interleave", floor_div(op.term(query).dim(-3), max(x.dim(-3), 1)), -3);
  };
  const auto mirrored = [](const Term& x) { return x("transpose", -1, -2); };
  const Term q = size_of(query);
  const Term k = size_of(key);
  const Term g = widened(op.g())("abs");
  const Term factor = op.has(scale) ? op.term(scale)("abs") : builder.full({}, max(q.dim(-1), 1), q.dtype())("rsqrt");

  // With the identity for its values, attention gives its weights.
  OperandList operands = op.node().operands;
  const Dims square = spliced(op.dims(value), op.rank(value) - 1, 1, {k.dim(-2)});
  operands[value] = builder.full({k.dim(-2)}, 1, op.dtype(value))("diag_embed").expand(square);
  const Term scores = q("matmul", mirrored(k)) * factor;
  const Term weights = widened(builder(op.node().op->name, operands))("abs");
  const Term rough =
      weights * (scores + (weights * scores)("sum", -1, true) + (is_half(op.dtype(query)) ? 1 : fast_exp));
  const Term pulls = g("matmul", mirrored(size_of(value)));
  const Term slopes =
      (rough * (pulls + (weights * pulls)("sum", -1, true))) + (weights * (rough * pulls)("sum", -1, true));
  give_within(op, [&](int param) -> Terms {
    if (param == query) return {slopes("matmul", k) * factor};
    if (param == key) return {mirrored(slopes)("matmul", q) * factor};
    return {param == value ? mirrored(rough)("matmul", g) : slopes};
  });
}

}  // namespace

void add_network(Rules& table) {
  table.add({"conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}, convolution);
  table.add({"avg_pool1d", "avg_pool2d", "avg_pool3d", "adaptive_avg_pool1d", "adaptive_avg_pool2d",
             "adaptive_avg_pool3d", "interpolate", "embedding_bag"},
            weighted_sums);
  table.add("grid_sample", grid_sample);
  table.add("layer_norm", row_norm<true>);
  table.add("rms_norm", row_norm<false>);
  table.add("group_norm", [](Op op) { normalization(op, over_channels(op, op.size(1), 2, 4)); });
  table.add("batch_norm", channel_norm<true>);
  table.add("instance_norm", channel_norm<false>);
  table.add("scaled_dot_product_attention", attention);
}

}  // namespace shapefuzz::gradient
