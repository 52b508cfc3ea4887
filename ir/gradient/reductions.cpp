// Gradients of reductions and of matmul.
#include <cmath>

#include "ir/gradient/rules.h"
#include "ir/ops/formula.h"

namespace shapefuzz::gradient {
namespace {

using Op = const Backward&;

/// With the reduced axes back in place, at size 1.
Term kept(Op op, const Term& reduced, int axes_param = 1) {
  const std::vector<bool> axes = op.reduced_axes(axes_param);
  Dims dims = op.dims(0);
  for (size_t axis = 0; axis < dims.size(); ++axis)
    if (axes[axis]) dims[axis] = 1;
  return reduced.reshape(dims);
}

/// Some of PyTorch's formulas work in the input's dtype, where the op was asked for a finer one.
Term coarsened(Op op, const Term& term) {
  return info(op.dtype(0)).precision < info(term.dtype()).precision ? term.to(op.dtype(0)) : term;
}

Term sum_along(Op op, const Term& terms) { return terms("sum", op.operand(1), true); }

Term mean(Op op) { return kept(op, op.g()) / ops::reduced_count(op, 1); }

/// Every element that holds the extreme gets an equal part.
Term shared_among_ties(Op op) {
  const Term holders = op.x()("eq", kept(op, op.result()));
  return kept(op, op.g()) / sum_along(op, holders) * holders;
}

/// Only the element that the second result points at gets any.
Term to_the_winner(Op op) {
  if (op.rank(0) == 0) return op.g();
  Dims line(op.rank(0), 1);
  line[op.axis(1)] = op.dims(0)[op.axis(1)];
  return where(positions(op.builder(), line)("eq", kept(op, op.result(1))), kept(op, op.g()), 0);
}

/// The product of the others. Zeros are left out of it and counted, since they cannot be divided out.
Term prod(Op op) {
  const Term zeros = op.x()("eq", 0);
  const Term factors = where(zeros, 1, op.x());
  const Term others = kept(op, op.g() * factors("prod", op.operand(1), op.operand(2))) / factors;
  return loosely_where_finite(where(sum_along(op, zeros)("eq", zeros), others, 0), op.x() + others);
}

/// For each element, the sum of it and those after it.
Term sum_to_the_end(Op op, const Term& terms) {
  if (terms.rank() == 0) return terms;
  const int axis = op.axis(1);
  const Term backwards = (terms.dim(axis) - 1) - op.builder().arange(terms.dim(axis));
  return terms("index_select", axis, backwards)("cumsum", axis)("index_select", axis, backwards);
}

/// Elements before the first zero are divided out, that zero is left out, and later ones change nothing.
Term cumprod(Op op) {
  const Term x = coarsened(op, op.x());
  const Term y = coarsened(op, op.result());
  const Term g = coarsened(op, op.g());
  const Term zeros = x("eq", 0);
  const Term zeros_so_far = zeros("cumsum", op.operand(1));
  const Term first_zero = zeros("logical_and", zeros_so_far("eq", 1));
  const Term before = sum_to_the_end(op, g * y) / x;
  const Term at = sum_to_the_end(op, g * where(first_zero, 1, x)("cumprod", op.operand(1)));
  return loosely_where_finite(where(zeros_so_far("eq", 0), before, where(first_zero, at, 0)), sum_along(op, g * y));
}

Term through_variance(Op op, const Term& g) {
  const Term deviations = op.x() - op.x()("mean", op.operand(1), true);
  const Term freedom = ops::degrees_of_freedom(op, op.builder()).to(g.dtype());
  return loosely_where_finite(kept(op, g) * (2 / freedom) * deviations, op.x());
}

Term standard_deviation(Op op) {
  return through_variance(op, where(op.result()("eq", 0), 0, op.g() / (op.result() * 2)));
}

Term logsumexp(Op op) {
  return loosely_where_finite(kept(op, op.g()) * (op.x() - kept(op, op.result()))("exp"), op.x());
}

Term vector_norm(Op op) {
  constexpr int dim = 2;
  const double order = ops::required_literal(op, 1);
  const Term x = coarsened(op, op.x());
  const Term g = kept(op, coarsened(op, op.g()), dim);
  const Term norm = kept(op, coarsened(op, op.result()), dim);
  const auto gradient = [&] {
    if (order == 0) return zeros_like(x);
    if (order == 1) return g * x("sign");
    if (order == 2) return g * where(norm("eq", 0), 0, x / norm);
    if (std::isinf(order)) {
      const Term holders = x("abs")("eq", norm);
      return g / holders("sum", op.operand(dim), true) * holders * x("sign");
    }
    const Term scale = order < 1 ? g * norm("pow", 1 - order) : g / norm("pow", order - 1);
    return where(x("eq", 0), 0, x("sign") * x("abs")("pow", order - 1) * scale);
  };
  return loosely_where_finite(gradient(), x + norm + g);
}

/// Along the axis that `dim` numbers, to where the second result points.
template <int dim>
Term unsorted(Op op) {
  return zeros_like(op.term(0))("scatter_add", op.operand(dim), op.result(1), op.g());
}

Term softmax(Op op) {
  const Term y = op.result();
  return loosely((op.g() - sum_along(op, op.g() * y)) * y);
}

Term log_softmax(Op op) { return loosely(op.g() - (op.result()("exp") * sum_along(op, op.g()))); }

/// The transpose of `a` times `b`, for the gradient of an operand of `rank`. If that is one matrix for a whole batch,
/// PyTorch may add up the batch's products, or fold the batch into a single longer sum.
Term contracted(const Term& a, const Term& b, int rank) {
  const Term products = a("transpose", -1, -2)("matmul", b);
  if (rank > 2 || products.rank() == 2) return products;
  const auto folded = [](const Term& x) { return x("flatten", 0, -2); };
  const Term summed = products("flatten", 0, -3)("sum", 0);
  return summed("either", folded(a)("transpose", 0, 1)("matmul", folded(b)));
}

void matmul(Op op) {
  Term left = op.term(0);
  Term right = op.term(1);
  Term g = op.g();
  if (right.rank() == 1) {
    right = right("unsqueeze", -1);
    g = g("unsqueeze", -1);
  }
  if (left.rank() == 1) {
    left = left("unsqueeze", 0);
    g = g("unsqueeze", -2);
  }
  if (op.wants(0)) op.give(0, contracted(g("transpose", -1, -2), right("transpose", -1, -2), op.rank(0)));
  if (!op.wants(1)) return;
  const Term gradient = contracted(left, g, op.rank(1));
  op.give(1, op.rank(1) == 1 ? gradient("select", -1, 0) : gradient);
}

/// The scales apply last, as in PyTorch, where the expansion would apply them first.
void multiply_and_add(Op op) {
  const auto give = [&](int param, const Term& gradient, int scale) { op.give(param, gradient * op.operand(scale)); };
  if (op.wants(0)) give(0, op.g(), 3);
  if (op.wants(1)) give(1, op.g()("matmul", op.term(2)("transpose", -1, -2)), 4);
  if (op.wants(2)) give(2, op.term(1)("transpose", -1, -2)("matmul", op.g()), 4);
}

}  // namespace

void add_reductions(Rules& table) {
  table.add("sum", partials({[](Op op) { return kept(op, op.g()); }}));
  table.add("mean", partials({mean}));
  table.add({"amax", "amin"}, partials({shared_among_ties}));
  table.add({"max", "min"}, partials({to_the_winner}));
  table.add("prod", partials({prod}));
  table.add("cumsum", partials({[](Op op) { return sum_to_the_end(op, coarsened(op, op.g())); }}));
  table.add("cumprod", partials({cumprod}));
  table.add("var", partials({[](Op op) { return through_variance(op, op.g()); }}));
  table.add("std", partials({standard_deviation}));
  table.add("logsumexp", partials({logsumexp}));
  table.add("vector_norm", partials({vector_norm}));
  table.add("sort", partials({unsorted<1>}));
  table.add("topk", partials({unsorted<2>}));
  table.add("softmax", partials({softmax}));
  table.add("log_softmax", partials({log_softmax}));
  table.add({"addmm", "baddbmm"}, multiply_and_add);
  table.add("matmul", matmul);
}

}  // namespace shapefuzz::gradient
