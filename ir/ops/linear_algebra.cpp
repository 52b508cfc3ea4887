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

}  // namespace

std::vector<OpRecord> linear_algebra() {
  return {
      {.name = "matmul",
       .family = Family::linear_algebra,
       .params = {tensor(), tensor("other")},
       .infer = matmul,
       .dtypes = dtypes::numbers,
       .torch = {.symbol = "{0} @ {1}"}},
  };
}

}  // namespace shapefuzz::ops
