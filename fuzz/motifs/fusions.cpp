// The patterns that Inductor's and ONNX Runtime's graph passes look for, as models write them.
#include <cmath>
#include <numbers>

#include "fuzz/motifs/formula.h"
#include "fuzz/motifs/motifs.h"
#include "fuzz/recipes/choices.h"

namespace shapefuzz::fuzz {
namespace {

Term scaled(const Operands& in, const Term& x) {
  const Operand factor = some_positive(in.draft(), {0.125, 0.3, 2.0, 8.0});
  return x(in.random().pick({"mul", "div"}), factor);
}

Term activated(const Operands& in, const Term& x) {
  if (in.maybe(0.2)) return x("clamp", 0.0, 6.0);
  return x(in.random().pick({"relu", "relu", "sigmoid", "tanh", "gelu", "silu", "leaky_relu", "hardswish"}));
}

Term masked(const Operands& in, const Term& scores) {
  Dims dims = scores.dims();
  for (Expr& dim : std::span(dims).first(dims.size() - 1))
    if (in.maybe()) dim = 1;
  if (in.maybe(0.6)) return scores + in.weight(scores.dtype(), dims);
  const Term mask = in.tensor(DType::boolean, dims);
  const double floor = in.random().pick({-1e4, -1e4, -double{INFINITY}});
  return in.maybe() ? scores("masked_fill", mask, floor) : where(mask, scores, floor);
}

Term attention(const Operands& in) {
  Draft& draft = in.draft();
  // Axes of one length let a slip in a permutation go through.
  const bool is_square = in.maybe();
  const Expr shared = some_dim(draft);
  const auto dim = [&] { return is_square ? shared : some_dim(draft); };
  Dims dims{draft.is_blank() ? draft.graph().symbol(draft.graph().sizes.front()) : some_dim(draft), dim(), dim()};
  if (in.maybe(0.8)) dims.push_back(dim());
  const DType dtype = some_dtype(draft, dtypes::floats).value_or(DType::f32);
  const bool heads_come_second = dims.size() == 4 && in.maybe(0.3);
  const auto operand = [&] {
    const Term x = in.weight(dtype, dims);
    return heads_come_second ? x("permute", OperandList{0, 2, 1, 3}) : x;
  };
  Term query = operand();
  const Term key = operand();
  const Term value = operand();
  const int scaling = in.random().below(8);
  if (scaling == 0) query = scaled(in, query);
  const Term turned =
      dims.size() == 4 && in.maybe() ? key("permute", OperandList{0, 1, 3, 2}) : key("transpose", -2, -1);
  Term scores = query("matmul", turned);
  if (scaling > 1) scores = scaled(in, scores);
  if (in.maybe(0.35)) scores = masked(in, scores);
  return scores("softmax", -1)("matmul", value);
}

Term with_gain(const Operands& in, Term x, double bias_share) {
  if (in.maybe(0.9)) x = x * in.bias(x);
  return in.maybe(bias_share) ? x + in.bias(x) : x;
}

Term over_root_mean_square(const Operands& in, const Term& x) {
  const Term squares = in.maybe(0.8) ? x("pow", 2) : x * x;
  const Operand eps = some_positive(in.draft(), {1e-5, 1e-3, 0.25});
  const Term variance = squares("mean", OperandList{-1}, true) + eps;
  return in.maybe(0.8) ? x / variance("sqrt") : x * variance("rsqrt");
}

Term layer_norm(const Operands& in) {
  const Term x = in.some(dtypes::floats, 1);
  return with_gain(in, over_root_mean_square(in, x - x("mean", OperandList{-1}, true)), 0.8);
}

Term rms_norm(const Operands& in) { return with_gain(in, over_root_mean_square(in, in.some(dtypes::floats, 1)), 0.1); }

Term softmax(const Operands& in) {
  Term x = in.some(dtypes::floats, 1);
  const int axis = some_axis(in.draft(), x.rank());
  if (in.maybe(0.7)) x = in.maybe(0.7) ? scaled(in, x) : masked(in, x);
  if (in.maybe(0.6)) return x(in.random().pick({"softmax", "log_softmax"}), axis);
  const Term powers = (x - x("amax", axis, true))("exp");
  return powers / powers("sum", axis, true);
}

Term gated(const Operands& in) {
  Term x = in.some(dtypes::floats, 1);
  if (in.maybe(0.4)) x = x + in.bias(x);
  if (in.maybe(0.3)) return x * (in.maybe() ? x * 1.702 : x)("sigmoid");
  const auto cubic = [&] { return (x + (x("pow", 3.0) * 0.044715)) * std::sqrt(2 / std::numbers::pi); };
  const Term gate = (in.maybe(0.7) ? (x / std::numbers::sqrt2)("erf") : cubic()("tanh")) + 1.0;
  return in.maybe() ? (x * 0.5) * gate : (x * gate) * 0.5;
}

/// `x` times a new matrix. Either may come transposed or scaled.
Term projected(const Operands& in, Term x, const Expr& columns) {
  if (in.maybe(0.2)) x = x("transpose", -1, -2);
  if (in.maybe(0.15)) x = scaled(in, x);
  const Term weight = in.maybe(0.3) ? in.weight(x.dtype(), {columns, x.dim(-1)})("transpose", 0, 1)
                                    : in.weight(x.dtype(), {x.dim(-1), columns});
  return x("matmul", weight);
}

Term dense(const Operands& in) {
  const Term x = in.some(dtypes::floats, 2);
  Term y = projected(in, x, some_dim(in.draft()));
  if (in.maybe(0.25)) y = scaled(in, y);
  if (in.maybe(0.8)) y = y + (in.maybe(0.7) ? in.bias(y) : in.like(y));
  if (in.maybe(0.6)) y = activated(in, y);
  return in.maybe(0.25) ? y + in.like(y) : y;
}

Term sum_of_products(const Operands& in) {
  const Term x = in.some(dtypes::floats, 2);
  const Expr columns = some_dim(in.draft());
  const Term first = projected(in, x, columns);
  return first + projected(in, in.maybe() ? x : in.like(x), columns);
}

Term quotient(const Operands& in) {
  const Term x = in.some(dtypes::numbers);
  const Term divisor = in.like(x);
  if (in.maybe(0.3)) return in.maybe() ? 1.0 / x("abs")("sqrt") : x("abs")("sqrt")("reciprocal");
  return in.maybe() ? (1 / divisor) * x : x + ((x / divisor) * 0.5);
}

Term selection(const Operands& in) {
  const Term x = in.some(dtypes::numbers);
  const Term other = in.like(x);
  const Term mask = in.maybe() ? in.tensor(DType::boolean, x.dims()) : x("gt", other);
  const Term chosen = where(mask("logical_not"), x, other);
  return in.maybe() ? chosen : where(mask, chosen, other);
}

/// Cut in two and joined again, in either order, with or without work on the parts.
Term split_and_join(const Operands& in) {
  const Term x = in.some(dtypes::numbers, 1);
  const int axis = some_axis(in.draft(), x.rank());
  const Expr cut = in.random().pick({floor_div(x.dim(axis), 2), min(x.dim(axis), 1)});
  std::vector<Term> parts = in.maybe() ? x.builder().all("split", {x, OperandList{cut, x.dim(axis) - cut}, axis})
                                       : std::vector{x("slice", axis, 0, cut), x("slice", axis, cut)};
  if (in.maybe(0.4)) parts[1] = -parts[1];
  if (in.maybe(0.4)) std::swap(parts[0], parts[1]);
  return x.apply("cat", {Operand::list(parts), axis});
}

Term join_and_split(const Operands& in) {
  const Term x = in.some(dtypes::numbers, 1);
  const int axis = in.maybe() ? std::min(1, x.rank() - 1) : in.random().below(x.rank());
  Dims dims = x.dims();
  dims[axis] = some_dim(in.draft());
  const Term joined = x.apply("cat", {OperandList{x, in.tensor(x.dtype(), dims)}, axis});
  if (in.maybe(0.4)) return joined("split", OperandList{x.dim(axis), dims[axis]}, axis);
  const Term part = joined("slice", axis, 0, in.maybe() ? x.dim(axis) : some_size(in.draft()));
  return in.maybe() ? part : x.apply("cat", {OperandList{joined, part}, axis});
}

/// Compilers turn arithmetic on `arange` into arithmetic on loop counters.
Term counted(const Operands& in) {
  Random& random = in.random();
  const Term x = in.some(dtypes::numbers, 1);
  Term index = x.builder().arange(x.dim(-1), random.pick({DType::i64, DType::i64, DType::i32}));
  for (int steps = random.pick({1, 2, 2, 3}); steps > 0; --steps) {
    if (in.maybe(0.4)) {
      const int divisor = random.pick({2, 3, -2, -3});
      index = index(random.pick({"floor_divide", "remainder", "fmod"}), divisor);
    } else {
      const Expr number = in.maybe(0.3) ? x.dim(-1) : random.between(-3, 3);
      index = index(random.pick({"add", "sub", "mul", "rsub", "clamp_min", "clamp_max"}), number);
    }
  }
  return in.maybe(0.4) ? index : in.maybe() ? x * index : where(index("gt", 0), x, 0);
}

struct Fusion {
  Term (*formula)(const Operands&);
  int ops;  ///< In its most common form.
  double weight;
};

constexpr std::array fusions{
    Fusion{attention, 5, 5},        Fusion{layer_norm, 9, 3},       Fusion{rms_norm, 6, 2},
    Fusion{softmax, 3, 1.5},        Fusion{gated, 5, 1.5},          Fusion{dense, 3, 3},
    Fusion{sum_of_products, 3, 1},  Fusion{quotient, 3, 0.7},       Fusion{selection, 3, 0.7},
    Fusion{split_and_join, 3, 1.5}, Fusion{join_and_split, 3, 1.5}, Fusion{counted, 4, 1.5},
};

}  // namespace

bool add_fusion(Draft& draft) {
  // In a run that is aimed at a few ops, most formulas have some other.
  for (int tries = draft.settings().only.empty() ? 2 : 10; tries > 0; --tries) {
    const Fusion fusion =
        draft.random().pick(fusions, [&](const Fusion& each) { return each.ops <= draft.room() ? each.weight : 0; });
    if (fusion.ops <= draft.room() && add_formula(draft, fusion.formula)) return true;
  }
  return false;
}

}  // namespace shapefuzz::fuzz
