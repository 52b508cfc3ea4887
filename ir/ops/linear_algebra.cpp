#include "ir/ops/families.h"

namespace shapefuzz::ops {
namespace {

Dims batch_dims(const Dims& dims) { return {dims.begin(), dims.end() - std::min<int>(2, std::ssize(dims))}; }

void matmul(Inference& in) {
  const Dims& left = in.dims(0);
  const Dims& right = in.dims(1);
  if (left.empty() || right.empty()) invalid("needs tensors of rank 1 or more");
  if (in.dtype(0) != in.dtype(1)) invalid("cannot multiply {} by {}", name_of(in.dtype(0)), name_of(in.dtype(1)));
  in.require_equal(left.back(), right[right.size() == 1 ? 0 : right.size() - 2], "the inner sizes must match");
  Dims dims = in.broadcast(batch_dims(left), batch_dims(right));
  if (left.size() > 1) dims.push_back(left[left.size() - 2]);
  if (right.size() > 1) dims.push_back(right.back());
  in.result(in.dtype(0), std::move(dims));
}

void linear(Inference& in) {
  const Term weight = in.term(1);
  if (weight.rank() != 1 && weight.rank() != 2) invalid("the weight must have rank 1 or 2, not {}", weight.rank());
  const Term product = in.term(0)("matmul", weight("transpose", 0, -1));
  if (in.has(2) && in.dtype(2) != product.dtype()) invalid("the bias must be {}", name_of(product.dtype()));
  if (in.has(2)) in.require_broadcastable(in.dims(2), product.dims());
  in.result(in.has(2) ? product + in.term(2) : product);
}

}  // namespace

std::vector<OpRecord> linear_algebra() {
  return {
      {.name = "matmul",
       .family = Family::linear_algebra,
       .params = {tensor(), tensor("other")},
       .infer = matmul,
       .dtypes = dtypes::numbers,
       .has_out = true,
       .torch = {.symbol = "{0} @ {1}"}},
      {.name = "linear",
       .family = Family::linear_algebra,
       .params = {tensor(), tensor("weight"), tensor("bias") | None{}},
       .infer = linear,
       .dtypes = dtypes::numbers,
       .composite = true,
       .torch = {.function = "torch.nn.functional.linear", .method = false}},
  };
}

}  // namespace shapefuzz::ops
