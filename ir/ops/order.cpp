// Ops that compare the elements along an axis with each other.
#include "ir/ops/formula.h"

namespace shapefuzz::ops {
namespace {

void sort(Inference& in) {
  in.axis(1);
  in.result(in.dtype(0), in.dims(0), false);
  in.result(DType::i64, in.dims(0), false);
}

void argsort(Inference& in) { in.result(in.builder().all("sort", in.node().operands).back(), false); }

void topk(Inference& in) {
  const Expr& count = in.size(1);
  const int axis = in.axis(2);
  in.require_at_most(0, count, "`k` cannot be negative");
  in.require_at_most(count, in.rank(0) == 0 ? 1 : in.dims(0)[axis], "`k` needs a longer axis");
  for (const Term& all : in.builder().all("sort", {in.term(0), axis, in.flag(3)}))
    in.result(all.rank() == 0 ? all : all("slice", axis, None{}, count), false);
}

void diff(Inference& in) {
  constexpr int max_order = 64;  // Each is three nodes of the expansion.
  const int64_t order = in.constant(1);
  if (order < 0 || order > max_order) invalid("`n` must be from 0 to {}, not {}", max_order, order);
  if (in.rank(0) == 0) invalid("needs a tensor of rank 1 or more");
  const int axis = in.axis(2);
  std::vector<Term> parts;
  for (const int param : {3, 0, 4}) {
    if (!in.has(param)) continue;
    require_rank(in, param, in.rank(0));
    parts.push_back(in.term(param));
  }
  Term x = parts.size() == 1 || order == 0 ? in.term(0) : in.builder()("cat", {Operand::list(parts), axis});
  for (int64_t i = 0; i < order; ++i) {
    const Term later = x("slice", axis, 1);
    x = later(x.dtype() == DType::boolean ? "ne" : "sub", x("slice", axis, None{}, -1));
  }
  in.result(x, false);
}

}  // namespace

std::vector<OpRecord> order() {
  constexpr Family family = Family::reduction;
  const Param last_axis = constant("dim") | -1;
  const std::vector sorting{tensor(), last_axis, flag("descending"), flag("stable")};
  return {
      primitive(family, "sort", sorting, sort, dtypes::all, out),
      composite(family, "argsort", sorting, argsort, dtypes::all, plain),
      composite(family, "topk", {tensor(), size("k"), last_axis, flag("largest") | true, flag("sorted") | true}, topk,
                dtypes::numbers, out),
      composite(family, "diff",
                {tensor(), constant("n") | 1, last_axis, tensor("prepend") | None{}, tensor("append") | None{}}, diff,
                dtypes::all, out),
  };
}

}  // namespace shapefuzz::ops
