// Ops on integers that stand for floats, through a scale and a zero point.
#include "ir/onnx/rules/rules.h"

namespace shapefuzz::onnx {
namespace {

constexpr DTypeSet bytes{DType::u8, DType::i8};

/// A scale or a zero point of `x`: one for all, one for each slice along `axis`, or one for each block along it.
Term parameter_for(Site& op, const Term& x, const Term& parameter) {
  const int64_t axis = op.integer("axis", 1);
  const int64_t block = op.integer("block_size", 0);
  if (product(parameter.dims()) == 1) return parameter.reshape({});
  const int wrapped = wrap_axis(axis, x.rank());
  if (block <= 0) return along(parameter, wrapped, x.rank());
  return parameter("index_select", wrapped, op.builder().arange(x.dim(wrapped))("floor_divide", block));
}

/// Rounds to even, shifts and saturates.
Term saturated(const Term& steps, const Term& zero_point) {
  const Range range = info(zero_point.dtype()).range;
  return (steps.to(DType::f32)("round") + zero_point.to(DType::f32))("clamp", range.lo, range.hi)
      .to(zero_point.dtype());
}

Term quantize(Site& op) {
  const Term x = op[0];
  op.attribute("saturate");
  const DType target = op.dtype("output_dtype", DType::u8);
  const DType precision = op.dtype("precision", op[1].dtype());
  const Term zero_point = op.has(2) ? parameter_for(op, x, op[2]) : op.builder().full({}, 0, target);
  if (is_float(zero_point.dtype())) invalid("the zero point must be an integer");
  const Term scale = parameter_for(op, x, op[1]).to(precision);
  return saturated(x.to(precision) / scale, zero_point);
}

Term dequantize(Site& op) {
  Term x = op[0].to(DType::i32);
  if (op.has(2)) x = x - parameter_for(op, x, op.same(2)).to(DType::i32);
  const DType dtype = op.dtype("output_dtype", op[1].dtype());
  const Term scale = parameter_for(op, x, op[1]).to(dtype);
  return x.to(dtype) * scale;
}

Terms dynamic_quantize(Site& op) {
  const Term x = op[0];
  const Term least = x("amin")("clamp", None{}, 0);
  const Term scale = (x("amax")("relu") - least) / UINT8_MAX;
  const Term zero = op.builder().full({}, 0, DType::u8);
  const Term zero_point = saturated(-least / scale, zero);
  // For a tensor of zeros the formula divides by zero, and implementations choose some other scale.
  return {saturated(x / scale, zero_point), undefined_where(scale("eq", 0), scale), zero_point};
}

/// The input less its zero point, if it has one, which lies along `axis`.
Term centered(Site& op, int input, int zero_point, int axis) {
  const Term x = op[input].to(DType::i32);
  return op.has(zero_point) ? x - along(op.same(zero_point, input), axis, x.rank()).to(DType::i32) : x;
}

Term integer_product(Site& op, int right, int left_zero, int right_zero) {
  for (const int zero_point : {left_zero, right_zero})
    if (op.has(zero_point) && op[zero_point].rank() > 1) throw Unsupported("its zero points differ between matrices");
  const Term left = centered(op, 0, left_zero, -2);
  return matrix_product(op, left, centered(op, right, right_zero, -1));
}

Term integer_convolution(Site& op, int weight, int input_zero, int weight_zero, const std::optional<Term>& bias) {
  const Term x = centered(op, 0, input_zero, 0);
  return convolved(op, x, centered(op, weight, weight_zero, 0), bias);
}

/// Takes sums of products to the scale and zero point in inputs 6 and 7.
Term requantized(Site& op, const Term& sums, int left_axis, int right_axis) {
  const Term left = along(op[1], left_axis, sums.rank());
  const Term scale = left * along(op[4], right_axis, sums.rank()) / scalar(op[6]);
  return saturated(sums.to(DType::f32) * scale.to(DType::f32), scalar(op[7]));
}

Term quantized_convolution(Site& op) {
  return requantized(op, integer_convolution(op, 3, 2, 5, op.has(8) ? std::optional(op[8]) : std::nullopt), 0, 1);
}

}  // namespace

void add_quantization(Rules& rules) {
  rules["QuantizeLinear"] = {quantize, dtypes::floats};
  rules["DequantizeLinear"] = {dequantize, bytes | DTypeSet{DType::i16, DType::i32}};
  rules["DynamicQuantizeLinear"] = {dynamic_quantize, {DType::f32}};
  rules["MatMulInteger"] = {[](Site& op) { return integer_product(op, 1, 2, 3); }, bytes};
  rules["ConvInteger"] = {[](Site& op) { return integer_convolution(op, 1, 2, 3, std::nullopt); }, bytes};
  rules["QLinearMatMul"] = {[](Site& op) { return requantized(op, integer_product(op, 3, 2, 5), -2, -1); }, bytes};
  rules["QLinearConv"] = {quantized_convolution, bytes};
}

}  // namespace shapefuzz::onnx
