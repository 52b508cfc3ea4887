// Ops that cross between tensors and Python scalars.
#include "ir/ops/families.h"

namespace shapefuzz::ops {
namespace {

Dims requested_dims(Inference& in, int param) {
  Dims dims = in.sizes(param);
  for (const Expr& dim : dims) in.require_at_most(0, dim, "a size cannot be negative");
  return dims;
}

void full(Inference& in) {
  const DType of_value = is_float(in.dtype(1)) ? DType::f32 : in.dtype(1);
  in.result(in.compute_in(in.has(2) ? in.dtype(2) : of_value), requested_dims(in, 0), true);
}

void new_full(Inference& in) { in.result(in.dtype(0), requested_dims(in, 1), true); }

void arange(Inference& in) { in.result(in.compute_in(in.dtype(1)), requested_dims(in, 0), true); }

void item(Inference& in) {
  in.require_equal(product(in.dims(0)), 1, "the tensor must have exactly one element");
  const DType dtype = in.dtype(0);
  if (dtypes::integers.contains(dtype))
    in.result(Type::scalar(DType::i64, info(dtype).range));
  else
    in.result(Type::scalar(is_float(dtype) ? DType::f64 : DType::boolean));
}

}  // namespace

std::vector<OpRecord> creation() {
  constexpr Family family = Family::creation;
  return {
      {.name = "full",
       .family = family,
       .params = {sizes("size"), number("fill_value"), dtype() | None{}},
       .infer = full,
       .torch = {.method = false}},
      {.name = "new_full",
       .family = family,
       .params = {tensor(), sizes("size"), number("fill_value")},
       .infer = new_full,
       .torch = {.function = "{0}.new_full({1}, {2})"}},
      {.name = "arange",
       .family = family,
       .params = {size("end"), dtype() | DType::i64},
       .infer = arange,
       .dtypes = dtypes::numbers,
       .torch = {.method = false}},
      {.name = "item", .family = family, .params = {tensor()}, .infer = item, .torch = {.function = "{0}.item()"}},
  };
}

}  // namespace shapefuzz::ops
