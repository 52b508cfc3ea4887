// ONNX's forms of the layers of neural networks.
#include "fuzz/recipes/onnx/sketch.h"

namespace shapefuzz::fuzz {
namespace {

bool layer_norm(Sketch& node) {
  const int axis = node.random().below(node.rank());
  const Dims normalized(node.dims().begin() + axis, node.dims().end());
  if (!provably_at_most(1, product(normalized))) return false;
  node.weight(normalized);
  if (node.random().chance(0.6)) node.weight(normalized);
  node.set("axis", either_way(node.draft(), axis, node.rank()));
  node.maybe("epsilon", 0.1);
  return node.add("LayerNormalization");
}

bool batch_norm(Sketch& node) {
  if (!node.dims()[1].constant()) return false;
  for (int input = 1; input <= 4; ++input) node.weight({node.dims()[1]}, input == 4);
  return node.add("BatchNormalization");
}

/// Gives the window's sizes. Its pads stay below them, as ONNX Runtime demands.
Shape window(Sketch& node, bool dilates) {
  const size_t axes = node.dims().size() - 2;
  const Shape kernel = node.draws(axes, {1, 2, 2, 3, 3});
  Shape pads;
  for (size_t i = 0; i < 2 * axes; ++i) pads.push_back(node.random().between(0, kernel[i % axes] - 1));
  node.set("kernel_shape", Operand::list(kernel));
  node.maybe("strides", Operand::list(node.draws(axes, {1, 1, 2})));
  // ONNX Runtime says that it does not take this with dilations.
  const bool pads_itself = node.random().chance(0.15);
  if (pads_itself)
    node.choose("auto_pad", {"SAME_UPPER", "SAME_LOWER", "VALID"});
  else
    node.maybe("pads", Operand::list(pads));
  if (dilates && !pads_itself && node.random().chance(0.2))
    node.set("dilations", Operand::list(node.draws(axes, {1, 2})));
  return kernel;
}

bool pool(Sketch& node) {
  if (node.random().chance(0.15) && provably_at_most(1, product(std::span(node.dims()).subspan(1))))
    return node.add(node.random().pick({"GlobalAveragePool", "GlobalMaxPool"}));
  const bool is_max = node.random().chance(0.5);
  window(node, is_max || node.opset() >= 19);
  if (node.random().chance(0.2)) node.set("ceil_mode", 1);
  if (!is_max && node.opset() >= 18 && node.random().chance(0.15)) return node.add("LpPool");
  if (!is_max) node.maybe("count_include_pad", 1);
  return is_max ? node.add("MaxPool", node.random().pick({1, 1, 1, 2})) : node.add("AveragePool");
}

bool convolution(Sketch& node) {
  const int64_t channels = node.dims()[1].constant().value_or(0);
  if (channels == 0) return false;
  const int64_t groups = node.random().chance(0.25) ? channels : 1;
  const Shape kernel = window(node, true);
  Dims dims{groups * node.random().between(1, 3), channels / groups};
  dims.insert(dims.end(), kernel.begin(), kernel.end());
  node.weight(dims);
  if (node.random().chance(0.6)) node.weight({dims[0]});
  node.set("group", groups);
  return node.add("Conv");
}

bool transposed_convolution(Sketch& node) {
  const int64_t channels = node.dims()[1].constant().value_or(0);
  if (channels == 0) return false;
  const int64_t groups = node.random().chance(0.25) ? channels : 1;
  const int64_t outputs = node.random().between(1, 3);
  const Shape kernel = window(node, true);
  Dims dims{channels, outputs};
  dims.insert(dims.end(), kernel.begin(), kernel.end());
  node.weight(dims);
  if (node.random().chance(0.6)) node.weight({outputs * groups});
  node.set("group", groups);
  // ONNX Runtime refuses an image that is empty, or that the pads crop to nothing.
  const auto has_pixels = [](const Dims& image) { return provably_at_most(1, product(std::span(image).subspan(2))); };
  return has_pixels(node.dims()) && node.add("ConvTranspose") &&
         has_pixels(node.draft().type(node.draft().values().back()).dims);
}

bool instance_norm(Sketch& node) {
  if (!provably_at_most(1, product(std::span(node.dims()).subspan(1)))) return false;
  for (int input = 1; input <= 2; ++input) node.weight({node.dims()[1]});
  node.maybe("epsilon", 0.1);
  return node.add("InstanceNormalization");
}

bool along_axis(Sketch& node) {
  node.set("axis", node.some_axis());
  return node.add(node.random().pick({"Softmax", "LogSoftmax", "Hardmax"}));
}

bool resize(Sketch& node) {
  Random& random = node.random();
  if (node.rank() != 4 || !provably_at_most(1, product(std::span(node.dims()).subspan(1)))) return false;
  node.input(std::nullopt);
  const auto scale = [&] { return random.pick({1.0, 2.0, 2.0, 3.0, 1.5, 0.5}); };
  node.constant(DType::f32, {4}, {1.0, 1.0, scale(), scale()});
  node.choose("mode", {"nearest", "nearest", "linear", "linear", "cubic"});
  node.choose("coordinate_transformation_mode", {"half_pixel", "asymmetric", "asymmetric", "pytorch_half_pixel"});
  node.choose("nearest_mode", {"floor", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"});
  return node.add("Resize");
}

bool blocks(Sketch& node) {
  node.set("blocksize", 2);
  if (mod(node.dims()[1], 4) != 0) return node.add("SpaceToDepth");
  node.choose("mode", {"DCR", "CRD"});
  return node.add("DepthToSpace");
}

}  // namespace

std::vector<Form> network_forms() {
  return {
      {"LayerNormalization", layer_norm, usual_floats, 1},
      {"Softmax", along_axis, usual_floats, 1, 0.5},
      {"BatchNormalization", batch_norm, usual_floats, 2},
      {"InstanceNormalization", instance_norm, {DType::f32}, 3, 0.5},
      {"Pool", pool, usual_floats, 3, 2},
      {"Conv", convolution, usual_floats, 3, 2},
      {"ConvTranspose", transposed_convolution, {DType::f32}, 3, 0.7},
      {"Resize", resize, {DType::f32}, 3},
      {"DepthToSpace", blocks, {DType::f32}, 3, 0.4},
  };
}

}  // namespace shapefuzz::fuzz
