// Gradients of the scatter family, whose operands are `input`, `dim`, `index` and `src`.
#include "ir/gradient/rules.h"

namespace shapefuzz::gradient {
namespace {

using Op = const Backward&;

constexpr int src = 3;

/// For each element of `src`, the element of `whole` that it goes to.
Term at_targets(Op op, const Term& whole) { return whole("gather", op.operand(1), op.term(2)); }

Term scattered(Op op, std::string_view name, const Term& into, const Operand& values) {
  return into(name, op.operand(1), op.term(2), values);
}

Term reduced(Op op, const Term& into, const Term& values) {
  return into("scatter_reduce", op.operand(1), op.term(2), values, op.operand(4), op.operand(5));
}

Term overwritten(Op op, const Term& gradient) { return scattered(op, "scatter", gradient, 0); }

struct Shares {
  Term input;
  Term source;
};

Shares of_mean(Op op) {
  const Term start = op.builder().full(op.g().dims(), op.flag(5) ? 1 : 0, op.g().dtype());
  const Term counts = scattered(op, "scatter_add", start, zeros_like(op.term(src)) + 1)("clamp", 1);
  return {op.g() / counts, at_targets(op, op.g() / counts)};
}

/// Every element that holds the extreme gets an equal part.
Shares of_extreme(Op op) {
  const Term input_holds = op.term(0)("eq", op.result()).to(op.g().dtype());
  const Term source_holds = op.term(src)("eq", at_targets(op, op.result())).to(op.g().dtype());
  const Term part = op.g() / scattered(op, "scatter_add", input_holds, source_holds);
  return {input_holds * part, source_holds * at_targets(op, part)};
}

/// The product of the other factors is the whole divided by this one, unless this one is zero.
Shares of_product(Op op) {
  const auto one_where = [](const Term& mask, const Term& x) { return where(mask, 1, x); };
  const Term input = one_where(op.term(0)("eq", 0), op.term(0));
  const Term source = op.term(src);
  const Term is_zero = source("eq", 0);
  const Term zeros = scattered(op, "scatter_add", zeros_like(input), is_zero.to(input.dtype()));
  const Term only_zero = is_zero("logical_and", at_targets(op, zeros)("eq", 1));
  return {loosely(op.g() * reduced(op, input, source) / input),
          loosely(where(only_zero, at_targets(op, op.g() * reduced(op, op.term(0), one_where(only_zero, source))),
                        at_targets(op, op.g() * op.result()) / one_where(is_zero, source)))};
}

Shares shares_of(Op op) {
  if (op.text(4) == "sum") return {op.g(), at_targets(op, op.g())};
  if (op.text(4) == "mean") return of_mean(op);
  return op.text(4) == "prod" ? of_product(op) : of_extreme(op);
}

void scatter_reduce(Op op) {
  const Shares shares = shares_of(op);
  if (op.wants(0)) op.give(0, op.flag(5) ? shares.input : overwritten(op, shares.input));
  if (op.wants(src)) op.give(src, shares.source);
}

}  // namespace

void add_scatter(Rules& table) {
  const Partial gathered = [](Op op) { return at_targets(op, op.g()); };
  table.add("scatter", partials({[](Op op) { return overwritten(op, op.g()); }, nullptr, nullptr, gathered}));
  table.add("scatter_add", partials({[](Op op) { return op.g(); }, nullptr, nullptr, gathered}));
  table.add("scatter_reduce", scatter_reduce);
}

}  // namespace shapefuzz::gradient
