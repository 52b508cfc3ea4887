// ONNX's forms of the ops that move elements.
#include <algorithm>

#include "fuzz/recipes/onnx/sketch.h"

namespace shapefuzz::fuzz {
namespace {

bool transpose(Sketch& node) {
  if (node.random().chance(0.85)) node.set("perm", Operand::list(node.shuffled_axes()));
  return node.add("Transpose");
}

/// Keeps some leading axes by a 0, and regroups the rest around a -1.
bool reshape(Sketch& node) {
  Random& random = node.random();
  const bool allows_zero = random.chance(0.3);
  Shape shape(allows_zero ? 0 : random.between(0, node.rank() - 1), 0);
  const auto kept = std::ssize(shape);
  for (const Expr& dim : std::span(node.dims()).subspan(kept))
    if (dim.constant() > 0 && random.chance(0.6)) shape.push_back(dim.evaluate({}));
  // An axis that is known to be empty can be named only with `allowzero`.
  shape.push_back(allows_zero && product(node.dims()) == 0 ? 0 : -1);
  if (random.chance(0.2)) shape.push_back(1);
  std::span rest = std::span(shape).subspan(kept);
  random.shuffle(rest);
  node.integers(shape);
  if (allows_zero) node.set("allowzero", 1);
  return node.add("Reshape");
}

bool flatten(Sketch& node) {
  node.set("axis", node.random().between(-node.rank(), node.rank()));
  return node.add("Flatten");
}

bool slice(Sketch& node) {
  const Shape axes = node.some_axes();
  node.integers(node.draws(axes.size(), {0, 0, 1, 2, -1, -1, -3, INT32_MAX}));
  node.integers(node.draws(axes.size(), {INT64_MAX, INT64_MAX, INT64_MIN, 0, 2, 5, -1, -2}));
  node.integers(axes);
  if (node.random().chance(0.6)) node.integers(node.draws(axes.size(), {1, 1, 2, 3, -1, -1, -2}));
  return node.add("Slice");
}

bool pad(Sketch& node) {
  Shape widths = node.draws(2 * node.dims().size(), {0, 0, 0, 1, 1, 2});
  // Padding only the spatial axes is what gets merged into a convolution or a pool.
  if (node.rank() > 2 && node.random().chance(0.7))
    widths[0] = widths[1] = widths[node.rank()] = widths[node.rank() + 1] = 0;
  const char* mode = node.random().pick(
      {"constant", "constant", "constant", "constant", "edge", node.opset() >= 19 ? "wrap" : "edge"});
  if (node.random().chance(0.1) && std::string_view(mode) == "constant")
    widths[node.random().below(widths.size())] = -1;
  node.integers(widths);
  if (node.random().chance(0.4)) node.weight({});
  node.set("mode", std::string(mode));
  return node.add("Pad");
}

bool tile(Sketch& node) {
  node.integers(node.draws(node.rank(), {1, 1, 1, 2, 3}));
  return node.add("Tile");
}

bool split(Sketch& node) {
  const int axis = node.random().below(node.rank());
  const int64_t length = node.dims()[axis].constant().value_or(0);
  if (length < 2) return false;
  const int64_t first = node.random().between(1, length - 1);
  node.integers({first, length - first});
  node.set("axis", axis);
  return node.add("Split", 2);
}

bool triangle(Sketch& node) {
  if (node.random().chance(0.6)) node.constant(DType::i64, {}, {node.random().between(-2, 2)});
  node.maybe("upper", 0);
  return node.add("Trilu");
}

bool expand(Sketch& node) {
  Shape shape(node.random().between(0, std::min(node.rank() + 1, 4)), 1);
  for (int back = 1; back <= std::ssize(shape); ++back) {
    const Expr dim = back > node.rank() ? 1 : node.dims().end()[-back];
    if (node.random().chance(0.5))
      shape.end()[-back] = dim == 1 ? node.random().pick({0, 2, 2, 3}) : dim.constant().value_or(1);
  }
  node.integers(shape);
  return node.add("Expand");
}

bool squeeze(Sketch& node) {
  const auto unit = static_cast<int>(std::ranges::find(node.dims(), 1) - node.dims().begin());
  if (unit < node.rank()) {
    node.integers({either_way(node.draft(), unit, node.rank())});
    return node.add("Squeeze");
  }
  node.integers({node.random().between(0, node.rank()), -1});
  return node.rank() < 4 && node.add("Unsqueeze");
}

bool gather(Sketch& node) {
  const int axis = node.random().below(node.rank());
  node.set("axis", either_way(node.draft(), axis, node.rank()));
  const bool by_element = node.random().chance(0.25);
  Dims dims = by_element ? node.dims() : node.random().pick({Dims{}, Dims{}, Dims{1}, Dims{3}, Dims{2, 2}});
  if (by_element) dims[axis] = some_dim(node.draft());
  return node.indices(node.dims()[axis], dims) && node.add(by_element ? "GatherElements" : "Gather");
}

bool scatter(Sketch& node) {
  Random& random = node.random();
  const bool by_element = random.chance(0.6);
  const int axis = by_element ? random.below(node.rank()) : 0;
  // Without a reduction, a repeated index leaves the result open.
  const bool reduces = random.chance(0.7);
  Dims dims = node.dims();
  dims[axis] = reduces ? random.between(1, 4) : 1;
  if (!node.indices(node.dims()[axis], by_element ? dims : Dims{dims[0], 1})) return false;
  node.weight(dims);
  if (by_element) node.set("axis", either_way(node.draft(), axis, node.rank()));
  if (reduces)
    node.choose("reduction", {"add", "mul", node.opset() >= 18 ? "max" : "add", node.opset() >= 18 ? "min" : "mul"});
  return node.add(by_element ? "ScatterElements" : "ScatterND");
}

bool gather_rows(Sketch& node) {
  const int batch_axes = node.random().below(std::min(node.rank(), 2));
  Dims dims(node.dims().begin(), node.dims().begin() + batch_axes);
  dims.insert(dims.end(), {node.random().between(1, 3), 1});
  node.set("batch_dims", batch_axes);
  return node.indices(node.dims()[batch_axes], dims) && node.add("GatherND");
}

}  // namespace

std::vector<Form> movement_forms() {
  return {
      {"Transpose", transpose, dtypes::all, 1, 2},
      {"Reshape", reshape, dtypes::all, 1, 2},
      {"Flatten", flatten, dtypes::all, 0},
      {"Squeeze", squeeze, dtypes::all, 0},
      {"Expand", expand, dtypes::all, 0},
      {"Slice", slice, dtypes::all, 1},
      {"Pad", pad, dtypes::numbers, 1, 2},
      {"Tile", tile, dtypes::all, 1, 0.5},
      {"Split", split, dtypes::all, 1},
      {"Trilu", triangle, usual_floats, 2, 0.5},
      {"Gather", gather, dtypes::all, 1},
      {"GatherND", gather_rows, usual_floats, 1, 0.3},
      {"Scatter", scatter, {DType::f32}, 1, 0.7},
  };
}

}  // namespace shapefuzz::fuzz
