// ONNX's forms of elementwise ops, products and reductions.
#include <algorithm>

#include "fuzz/recipes/onnx/sketch.h"

namespace shapefuzz::fuzz {
namespace {

bool activation(Sketch& node) {
  if (node.random().chance(0.5))
    return node.add(node.random().pick({"Relu", "Relu", "HardSwish", "Softplus", "Softsign", "Dropout", "Identity"}));
  node.maybe("alpha", node.random().pick({0.1, 0.5, 1.0, 2.0}));
  return node.add(node.random().pick({"Elu", "Selu", "Celu", "LeakyRelu", "HardSigmoid", "ThresholdedRelu"}));
}

bool clip(Sketch& node) {
  for (int bound = 0; bound < 2; ++bound) node.random().chance(0.8) ? node.weight({}) : node.input(std::nullopt);
  return node.add("Clip");
}

bool with_weight(Sketch& node) {
  Dims dims = node.part_of(node.dims());
  // One number for each channel is what gets folded into a convolution.
  if (node.rank() > 2 && node.random().chance(0.4)) {
    dims.assign(node.rank() - node.random().below(2), 1);
    dims.end()[1 - node.rank()] = node.dims()[1];
  }
  if (node.random().chance(0.1)) dims.insert(dims.begin(), node.rank() + 1 - dims.size(), 1);
  node.weight(dims);
  const char* op_type =
      node.random().pick({"Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "Min", "Sum", "Mean", "PRelu"});
  if (!is_float(node.dtype()) && std::string_view(op_type) == "Div") return false;
  if (node.random().chance(0.3)) node.swap_inputs();
  return node.add(op_type);
}

bool gemm(Sketch& node) {
  if (node.rank() != 2) return false;
  const int first = node.random().below(2);
  const int second = node.random().below(2);
  const Expr inner = node.dims()[1 - first];
  const Expr columns = some_dim(node.draft());
  node.weight(second == 0 ? Dims{inner, columns} : Dims{columns, inner});
  if (node.random().chance(0.7)) node.weight(node.part_of({node.dims()[first], columns}));
  node.set("transA", first);
  node.set("transB", second);
  node.maybe("alpha", node.random().pick({0.5, 1.0, -2.0}));
  node.maybe("beta", node.random().pick({0.0, 0.5, 1.0}));
  return node.add("Gemm");
}

bool matmul(Sketch& node) {
  node.weight(node.random().chance(0.15) ? Dims{node.dims().back()} : Dims{node.dims().back(), some_dim(node.draft())});
  return node.add("MatMul");
}

bool reduce(Sketch& node) {
  const char* op_type =
      node.random().pick({"ReduceSum", "ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL1",
                          "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp"});
  const bool axes_are_an_input = node.opset() >= 18 || std::string_view(op_type) == "ReduceSum";
  if (node.random().chance(0.8))
    axes_are_an_input ? node.integers(node.some_axes()) : node.set("axes", Operand::list(node.some_axes()));
  if (axes_are_an_input && node.random().chance(0.15)) node.set("noop_with_empty_axes", 1);
  node.maybe("keepdims", 0);
  return node.add(op_type);
}

bool arg_reduce(Sketch& node) {
  node.set("axis", node.some_axis());
  node.maybe("keepdims", 0);
  node.maybe("select_last_index", 1);
  return node.add(node.random().pick({"ArgMax", "ArgMin"}));
}

bool cumulative_sum(Sketch& node) {
  node.constant(DType::i64, {}, {int64_t{node.some_axis()}});
  node.maybe("exclusive", 1);
  node.maybe("reverse", 1);
  return node.add("CumSum");
}

bool top_k(Sketch& node) {
  node.integers({node.random().between(1, 2)});
  node.set("axis", node.some_axis());
  node.maybe("largest", 0);
  return node.add("TopK", 2);
}

bool einsum(Sketch& node) {
  std::string left = std::string("abcde").substr(0, node.rank());
  std::string right;
  Dims dims;
  for (const int64_t axis : node.shuffled_axes()) {
    if (node.random().chance(0.4)) continue;
    right += left[axis];
    dims.push_back(node.dims()[axis]);
  }
  const bool is_binary = node.random().chance(0.75);
  std::string kept = left;
  if (is_binary && node.random().chance(0.6)) {
    right += 'z';
    kept += 'z';
    dims.push_back(some_dim(node.draft()));
  }
  if (is_binary) node.weight(dims);
  node.random().shuffle(kept);
  kept.resize(node.random().between(0, std::ssize(kept)));
  node.set("equation", left + (is_binary ? "," + right : "") + "->" + kept);
  return node.add("Einsum");
}

/// A round trip through bytes. A graph gets one, since between two ONNX Runtime changes the rounding on purpose.
bool quantize(Sketch& node) {
  const auto is_quantized = [](const Node& each) { return each.onnx && each.onnx->op_type == "QuantizeLinear"; };
  if (std::ranges::any_of(node.draft().nodes(), is_quantized)) return false;
  const DType dtype = node.random().pick({DType::u8, DType::i8});
  const Range range = info(dtype).range;
  node.constant(DType::f32, {}, {node.random().pick({0x1p-6, 0x1p-4, 0.25, 1.0})});
  node.constant(dtype, {}, {node.random().pick({range.lo, range.lo, int64_t{0}, int64_t{3}, range.hi / 2, range.hi})});
  if (!node.add("QuantizeLinear")) return false;
  node.go_on();
  return node.add("DequantizeLinear");
}

}  // namespace

std::vector<Form> arithmetic_forms() {
  return {
      {"Activation", activation, usual_floats, 0, 2},
      {"Clip", clip, dtypes::numbers, 0},
      {"Arithmetic", with_weight, dtypes::numbers, 0, 4},
      {"Gemm", gemm, usual_floats, 2, 3},
      {"MatMul", matmul, usual_floats, 1, 2},
      {"Einsum", einsum, {DType::f32, DType::f64}, 1, 0.7},
      {"Reduce", reduce, dtypes::numbers, 1, 2},
      {"ArgMax", arg_reduce, usual_floats, 1, 0.5},
      {"CumSum", cumulative_sum, dtypes::numbers, 1, 0.5},
      {"TopK", top_k, dtypes::numbers, 1, 0.5},
      {"Quantize", quantize, {DType::f32}, 0, 0.5},
  };
}

}  // namespace shapefuzz::fuzz
