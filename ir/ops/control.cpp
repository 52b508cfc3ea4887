// Ops that own regions, and the stand-in record of opaque nodes.
#include "ir/ops/families.h"

namespace shapefuzz::ops {
namespace {

void branch(Inference& in) {
  if (in.is_tensor(0)) in.require_equal(product(in.dims(0)), 1, "the condition must have exactly one element");
  const std::vector<ValueId>& taken = in.node().regions[0].outputs;
  const std::vector<ValueId>& other = in.node().regions[1].outputs;
  if (taken.size() != other.size()) invalid("its branches yield {} and {} values", taken.size(), other.size());
  for (size_t i = 0; i < taken.size(); ++i) {
    const Value& a = in.graph()[taken[i]];
    const Value& b = in.graph()[other[i]];
    if (!a.type.is_tensor || a.type != b.type) invalid("{} and {} must be tensors of one type", a.name, b.name);
    in.result(a.type.dtype, a.type.dims, a.contiguous && b.contiguous);
  }
  in.set_aliasing(Aliasing::unpromised);  // A branch may yield a tensor from outside it.
}

}  // namespace

std::vector<OpRecord> control() {
  return {
      {.name = "if", .family = Family::control, .params = {value("condition")}, .infer = branch, .regions = 2},
      {.name = "opaque", .family = Family::control, .params = {}, .infer = nullptr},
  };
}

}  // namespace shapefuzz::ops
