#include "fuzz/recipes/onnx.h"

#include <algorithm>
#include <numeric>

#include "fuzz/recipes/choices.h"
#include "ir/onnx/node.h"

namespace shapefuzz::fuzz {
namespace {

constexpr DTypeSet usual_floats{DType::f16, DType::f32, DType::f64};

/// A node in the making, whose first input is given.
class Sketch {
 public:
  Sketch(Draft& draft, ValueId input) : draft_(&draft), type_(draft.type(input)), inputs_{input} {}

  Draft& draft() const { return *draft_; }
  Random& random() const { return draft_->random(); }
  DType dtype() const { return type_.dtype; }
  const Dims& dims() const { return type_.dims; }
  int rank() const { return type_.rank(); }
  int some_axis() const { return fuzz::some_axis(*draft_, rank()); }

  void input(const std::optional<ValueId>& id) { inputs_.push_back(id ? Operand(*id) : None{}); }
  void integers(const Shape& values) { constant(DType::i64, {std::ssize(values)}, {values.begin(), values.end()}); }
  void constant(DType dtype, Shape shape, const std::vector<Number>& elements) {
    input(draft_->add_constant(HostTensor::from(dtype, std::move(shape), elements)));
  }

  /// An initializer more often than not, since most fusions look for one.
  void weight(const Dims& dims, bool positive = false) {
    const bool literal = std::ranges::all_of(dims, [](const Expr& dim) { return dim.constant().has_value(); });
    if (!literal || !draft_->can_supply(dims) || (!positive && random().chance(0.25))) {
      input(tensor_of(*draft_, dtype(), dims));
      return;
    }
    const bool neutral = !positive && random().chance(0.15);
    const int64_t fill = random().between(0, 1);
    std::vector<Number> elements(element_count(evaluate(dims, {})));
    for (Number& element : elements) {
      const int64_t quarters = neutral ? 4 * fill : random().between(positive || dtype() == DType::u8 ? 1 : -8, 8);
      element = is_float(dtype()) ? Number(static_cast<double>(quarters) / 4) : Number(quarters / 4);
    }
    constant(dtype(), evaluate(dims, {}), elements);
  }

  /// Dims that broadcast to `whole`.
  Dims part_of(const Dims& whole) const {
    Dims part(whole.begin() + random().between(0, std::ssize(whole)), whole.end());
    for (Expr& dim : part) dim = random().chance(dim.constant() ? 0.2 : 0.7) ? 1 : dim;
    return part;
  }

  void set(std::string name, Operand value) { attributes_.emplace_back(std::move(name), std::move(value)); }
  void maybe(std::string name, Operand value) {
    if (random().chance(0.5)) set(std::move(name), std::move(value));
  }
  void swap_inputs() { std::swap(inputs_[0], inputs_[1]); }

  bool add(const char* op_type, size_t outputs = 1) {
    const OnnxCall call{
        .op_type = op_type, .opset = onnx::opset_of(draft_->graph()), .outputs = std::vector(outputs, true)};
    return draft_->add(onnx::make_node(call, inputs_, attributes_));
  }

 private:
  Draft* draft_;
  Type type_;
  OperandList inputs_;
  onnx::Attributes attributes_;
};

Shape shuffled_axes(Sketch& node) {
  Shape axes(node.rank());
  std::iota(axes.begin(), axes.end(), 0);
  node.random().shuffle(axes);
  return axes;
}

Shape some_axes(Sketch& node) {
  Shape axes = shuffled_axes(node);
  axes.resize(node.random().between(1, node.rank()));
  for (int64_t& axis : axes) axis = either_way(node.draft(), static_cast<int>(axis), node.rank());
  return axes;
}

Shape draws(Sketch& node, size_t count, std::initializer_list<int64_t> choices) {
  Shape values(count);
  for (int64_t& value : values) value = node.random().pick(choices);
  return values;
}

bool activation(Sketch& node) {
  if (node.random().chance(0.5))
    return node.add(node.random().pick({"Relu", "Relu", "HardSwish", "Softplus", "Softsign", "Dropout"}));
  node.maybe("alpha", node.random().pick({0.1, 0.5, 1.0, 2.0}));
  return node.add(node.random().pick({"Elu", "Selu", "Celu", "LeakyRelu", "HardSigmoid", "ThresholdedRelu"}));
}

bool clip(Sketch& node) {
  for (int bound = 0; bound < 2; ++bound) node.random().chance(0.8) ? node.weight({}) : node.input(std::nullopt);
  return node.add("Clip");
}

bool with_weight(Sketch& node) {
  node.weight(node.part_of(node.dims()));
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

bool transpose(Sketch& node) {
  if (node.random().chance(0.85)) node.set("perm", Operand::list(shuffled_axes(node)));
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
  shape.push_back(-1);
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
  const Shape axes = some_axes(node);
  node.integers(draws(node, axes.size(), {0, 0, 1, 2, -1, -1, -3, INT32_MAX}));
  node.integers(draws(node, axes.size(), {INT64_MAX, INT64_MAX, INT64_MIN, 0, 2, 5, -1, -2}));
  node.integers(axes);
  if (node.random().chance(0.6)) node.integers(draws(node, axes.size(), {1, 1, 2, 3, -1, -1, -2}));
  return node.add("Slice");
}

bool pad(Sketch& node) {
  Shape widths = draws(node, 2 * node.dims().size(), {0, 0, 0, 1, 1, 2});
  // Padding only the spatial axes is what gets merged into a convolution or a pool.
  if (node.rank() > 2 && node.random().chance(0.7))
    widths[0] = widths[1] = widths[node.rank()] = widths[node.rank() + 1] = 0;
  const char* mode = node.random().pick({"constant", "constant", "constant", "edge"});
  if (node.random().chance(0.1) && std::string_view(mode) == "constant")
    widths[node.random().below(widths.size())] = -1;
  node.integers(widths);
  if (node.random().chance(0.4)) node.weight({});
  node.set("mode", std::string(mode));
  return node.add("Pad");
}

bool tile(Sketch& node) {
  node.integers(draws(node, node.rank(), {1, 1, 1, 2, 3}));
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

bool reduce(Sketch& node) {
  if (node.random().chance(0.8)) node.integers(some_axes(node));
  node.maybe("keepdims", 0);
  return node.add(node.random().pick({"ReduceSum", "ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd",
                                      "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp"}));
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

bool triangle(Sketch& node) {
  if (node.random().chance(0.6)) node.constant(DType::i64, {}, {node.random().between(-2, 2)});
  node.maybe("upper", 0);
  return node.add("Trilu");
}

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
  const Shape kernel = draws(node, axes, {1, 2, 2, 3, 3});
  Shape pads;
  for (size_t i = 0; i < 2 * axes; ++i) pads.push_back(node.random().between(0, kernel[i % axes] - 1));
  node.set("kernel_shape", Operand::list(kernel));
  node.maybe("strides", Operand::list(draws(node, axes, {1, 1, 2})));
  node.maybe("pads", Operand::list(pads));
  if (dilates && node.random().chance(0.2)) node.set("dilations", Operand::list(draws(node, axes, {1, 2})));
  return kernel;
}

bool pool(Sketch& node) {
  if (node.random().chance(0.15) && provably_at_most(1, product(std::span(node.dims()).subspan(1))))
    return node.add(node.random().pick({"GlobalAveragePool", "GlobalMaxPool"}));
  const bool is_max = node.random().chance(0.5);
  window(node, is_max);
  if (node.random().chance(0.2)) node.set("ceil_mode", 1);
  if (!is_max) node.maybe("count_include_pad", 1);
  return node.add(is_max ? "MaxPool" : "AveragePool");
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

struct Form {
  bool (*add)(Sketch&);
  DTypeSet dtypes;
  int min_rank;
  double weight = 1;
};

/// Those of rank 3 and up want a batch of images.
constexpr std::array forms{
    Form{activation, usual_floats, 0, 2},
    Form{clip, dtypes::numbers, 0},
    Form{with_weight, dtypes::numbers, 0, 4},
    Form{gemm, usual_floats, 2, 3},
    Form{matmul, usual_floats, 1, 2},
    Form{transpose, dtypes::all, 1, 2},
    Form{reshape, dtypes::all, 1, 2},
    Form{flatten, dtypes::all, 0},
    Form{slice, dtypes::all, 1},
    Form{pad, dtypes::numbers, 1, 2},
    Form{tile, dtypes::all, 1, 0.5},
    Form{split, dtypes::all, 1},
    Form{reduce, dtypes::numbers, 1, 2},
    Form{arg_reduce, usual_floats, 1, 0.5},
    Form{cumulative_sum, dtypes::numbers, 1, 0.5},
    Form{top_k, dtypes::numbers, 1, 0.5},
    Form{triangle, usual_floats, 2, 0.5},
    Form{layer_norm, usual_floats, 1},
    Form{batch_norm, usual_floats, 3},
    Form{pool, usual_floats, 3, 2},
    Form{convolution, usual_floats, 3, 2},
};

/// Few tensors have literal channels and axes that are known to be long enough for a window.
std::optional<ValueId> some_images(Draft& draft, DTypeSet dtypes) {
  Random& random = draft.random();
  const auto found = existing_value(
      draft, [&](ValueId id) { return draft.type(id).rank() > 2 && dtypes.contains(draft.type(id).dtype); });
  const std::optional<DType> dtype = some_dtype(draft, dtypes);
  if (!dtype || (found && random.chance(0.8))) return found;
  const Expr first = draft.graph().sizes.empty() ? Expr(1) : draft.graph().symbol(draft.graph().sizes.front());
  Dims dims{first, random.between(1, 3)};
  for (int64_t axes = random.between(1, 2); axes > 0; --axes)
    dims.push_back(random.chance(0.3) ? first + 3 : random.between(2, 5));
  return draft.can_supply(dims) ? draft.add_input(*dtype, dims) : found;
}

}  // namespace

bool add_onnx_form(Draft& draft) {
  const Form form = draft.random().pick(forms, [](const Form& each) { return each.weight; });
  const std::optional<ValueId> input =
      form.min_rank > 2 ? some_images(draft, form.dtypes) : some_tensor(draft, form.dtypes, form.min_rank);
  if (!input) return false;
  Sketch node(draft, *input);
  return form.add(node);
}

}  // namespace shapefuzz::fuzz
