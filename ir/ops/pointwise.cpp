// Ops that broadcast their operands and work element by element.
#include "ir/ops/families.h"

namespace shapefuzz::ops {
namespace {

using Tier = Promotion::Tier;

int arity(const Inference& in) { return static_cast<int>(in.node().operands.size()); }

DType promoted(const Inference& in, int first = 0) {
  Promotion promotion;
  for (int i = first; i < arity(in); ++i) {
    if (!in.has(i)) continue;
    const Tier tensor_tier = in.is_tensor(i) && in.rank(i) > 0 ? Tier::dimensioned : Tier::zero_dim;
    promotion.add(in.dtype(i), in.is_tensor(i) ? tensor_tier : Tier::python_scalar);
  }
  return promotion.result();
}

Dims broadcast_all(Inference& in) {
  std::optional<Dims> dims;
  for (int i = 0; i < arity(in); ++i)
    if (in.is_tensor(i)) dims = dims ? in.broadcast(*dims, in.dims(i)) : in.dims(i);
  if (!dims) invalid("needs a tensor among its operands");
  return *dims;
}

void keeps_dtype(Inference& in) { in.result(in.compute_in(promoted(in)), broadcast_all(in)); }

void gives_float(Inference& in) {
  const DType dtype = promoted(in);
  in.result(in.compute_in(is_float(dtype) ? dtype : DType::f32), broadcast_all(in));
}

void gives_bool(Inference& in) {
  in.compute_in(promoted(in));
  in.result(DType::boolean, broadcast_all(in));
}

void subtraction(Inference& in) {
  if (in.dtype(0) == DType::boolean || in.dtype(1) == DType::boolean) invalid("is not defined for bool operands");
  keeps_dtype(in);
}

void where(Inference& in) {
  if (in.dtype(0) != DType::boolean) invalid("the condition must be bool, not {}", name_of(in.dtype(0)));
  in.result(in.compute_in(promoted(in, 1)), broadcast_all(in));
}

void clamp(Inference& in) {
  if (!in.has(1) && !in.has(2)) invalid("needs `min` or `max`");
  keeps_dtype(in);
}

void masked_fill(Inference& in) {
  if (in.dtype(1) != DType::boolean) invalid("the mask must be bool, not {}", name_of(in.dtype(1)));
  in.result(in.dtype(0), broadcast_all(in));
}

void like_input(Inference& in) { in.result(in.dtype(0), in.dims(0)); }

void copy(Inference& in) {
  in.require_broadcastable(in.dims(1), in.dims(0));
  like_input(in);
}

void to(Inference& in) {
  if (in.dtype(1) == in.dtype(0))
    in.alias(Aliasing::view, in.dims(0), in.value(0).contiguous);
  else
    in.result(in.dtype(1), in.dims(0));
}

OpRecord op(std::string_view name, std::vector<Param> params, void (*infer)(Inference&), DTypeSet dtypes,
            TorchSpellings torch = {}) {
  return {.name = name,
          .family = Family::pointwise,
          .params = std::move(params),
          .infer = infer,
          .dtypes = dtypes,
          .has_in_place = true,
          .torch = std::move(torch)};
}

OpRecord unary(std::string_view name, void (*infer)(Inference&), DTypeSet dtypes, std::string_view symbol = {}) {
  return op(name, {tensor()}, infer, dtypes, {.symbol = symbol});
}

OpRecord math(std::string_view name) { return unary(name, gives_float, dtypes::floats); }

/// Takes a number on either side, as in `2 - x`.
OpRecord arithmetic(std::string_view name, void (*infer)(Inference&), DTypeSet dtypes, std::string_view symbol,
                    std::string_view symbol_in_place) {
  return op(name, {value("input"), value("other")}, infer, dtypes,
            {.symbol = symbol, .symbol_in_place = symbol_in_place});
}

OpRecord binary(std::string_view name, void (*infer)(Inference&), DTypeSet dtypes, std::string_view symbol) {
  return op(name, {tensor(), value("other")}, infer, dtypes, {.symbol = symbol});
}

OpRecord of_two_tensors(std::string_view name, void (*infer)(Inference&)) {
  return op(name, {tensor(), tensor("other")}, infer, dtypes::all);
}

OpRecord without_in_place(OpRecord record) {
  record.has_in_place = false;
  return record;
}

OpRecord moving_data(OpRecord record) {
  record.effect = Effect::moves_data;
  return record;
}

TorchSpellings functional(std::string_view name) {
  return {.function = "torch.nn.functional." + std::string(name), .method = false};
}

}  // namespace

std::vector<OpRecord> pointwise() {
  return {
      unary("neg", keeps_dtype, dtypes::numbers, "-{0}"),
      unary("abs", keeps_dtype, dtypes::numbers),
      unary("sign", keeps_dtype, dtypes::all),
      unary("relu", keeps_dtype, dtypes::numbers),
      unary("floor", keeps_dtype, dtypes::numbers),
      unary("ceil", keeps_dtype, dtypes::numbers),
      unary("trunc", keeps_dtype, dtypes::numbers),
      unary("round", keeps_dtype, dtypes::numbers),
      unary("bitwise_not", keeps_dtype, dtypes::integral, "~{0}"),
      unary("logical_not", gives_bool, dtypes::all),
      without_in_place(unary("isnan", gives_bool, dtypes::all)),
      math("exp"),
      math("log"),
      math("sqrt"),
      math("rsqrt"),
      math("reciprocal"),
      math("sin"),
      math("cos"),
      math("tanh"),
      math("erf"),
      math("sigmoid"),
      without_in_place(op("gelu", {tensor()}, keeps_dtype, dtypes::floats, functional("gelu"))),

      arithmetic("add", keeps_dtype, dtypes::all, "{0} + {1}", "{0} += {1}"),
      arithmetic("sub", subtraction, dtypes::numbers, "{0} - {1}", "{0} -= {1}"),
      arithmetic("mul", keeps_dtype, dtypes::all, "{0} * {1}", "{0} *= {1}"),
      arithmetic("div", gives_float, dtypes::floats, "{0} / {1}", "{0} /= {1}"),
      binary("floor_divide", keeps_dtype, dtypes::numbers, "{0} // {1}"),
      binary("remainder", keeps_dtype, dtypes::numbers, "{0} % {1}"),
      binary("bitwise_and", keeps_dtype, dtypes::integral, "{0} & {1}"),
      binary("bitwise_or", keeps_dtype, dtypes::integral, "{0} | {1}"),
      binary("bitwise_xor", keeps_dtype, dtypes::integral, "{0} ^ {1}"),
      binary("eq", gives_bool, dtypes::all, "{0} == {1}"),
      binary("ne", gives_bool, dtypes::all, "{0} != {1}"),
      binary("lt", gives_bool, dtypes::all, "{0} < {1}"),
      binary("le", gives_bool, dtypes::all, "{0} <= {1}"),
      binary("gt", gives_bool, dtypes::all, "{0} > {1}"),
      binary("ge", gives_bool, dtypes::all, "{0} >= {1}"),
      without_in_place(of_two_tensors("maximum", keeps_dtype)),
      without_in_place(of_two_tensors("minimum", keeps_dtype)),
      of_two_tensors("logical_and", gives_bool),
      of_two_tensors("logical_or", gives_bool),

      without_in_place(
          op("where", {tensor("condition"), value("input"), value("other")}, where, dtypes::all, {.method = false})),
      op("clamp", {tensor(), number("min") | None{}, number("max") | None{}}, clamp, dtypes::numbers),
      op("masked_fill", {tensor(), tensor("mask"), number("value")}, masked_fill, dtypes::all),
      op("fill", {tensor(), number("value")}, like_input, dtypes::all,
         {.function = "torch.full_like", .method = false, .symbol_in_place = "{0}[...] = {1}"}),
      op("copy", {tensor(), tensor("src")}, copy, dtypes::all,
         {.function = "torch.empty_like({0}).copy_({1})", .method = false}),
      moving_data(without_in_place(unary("clone", like_input, dtypes::all))),
      without_in_place(op("to", {tensor(), dtype()}, to, dtypes::all, {.function = "{0}.to({1})"})),
  };
}

}  // namespace shapefuzz::ops
