#include "fuzz/recipes/onnx/sketch.h"

#include <algorithm>
#include <numeric>

namespace shapefuzz::fuzz {

// A model has one opset, which its first node decides. Most fusions list the versions of the ops that they take.
Sketch::Sketch(Draft& draft, ValueId input)
    : draft_(&draft),
      type_(draft.type(input)),
      opset_(draft.is_blank() ? draft.random().pick({17, 17, 18, 19, 21}) : onnx::opset_of(draft.graph())),
      inputs_{input} {}

Shape Sketch::shuffled_axes() const {
  Shape axes(rank());
  std::iota(axes.begin(), axes.end(), 0);
  random().shuffle(axes);
  return axes;
}

Shape Sketch::some_axes() const {
  Shape axes = shuffled_axes();
  axes.resize(random().between(1, rank()));
  for (int64_t& axis : axes) axis = either_way(draft(), static_cast<int>(axis), rank());
  return axes;
}

Shape Sketch::draws(size_t count, std::initializer_list<int64_t> choices) const {
  Shape values(count);
  for (int64_t& value : values) value = random().pick(choices);
  return values;
}

Dims Sketch::part_of(const Dims& whole) const {
  Dims part(whole.begin() + random().between(0, std::ssize(whole)), whole.end());
  for (Expr& dim : part) dim = random().chance(dim.constant() ? 0.2 : 0.7) ? 1 : dim;
  return part;
}

void Sketch::constant(DType dtype, Shape shape, const std::vector<Number>& elements) {
  input(draft_->add_constant(HostTensor::from(dtype, std::move(shape), elements)));
}

void Sketch::weight(const Dims& dims, bool positive) {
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

bool Sketch::indices(const Expr& length, const Dims& dims) {
  const int64_t least = length.range().lo;
  if (least < 1 || !draft_->can_supply(dims)) return false;
  const bool literal = std::ranges::all_of(dims, [](const Expr& dim) { return dim.constant().has_value(); });
  if (!literal || random().chance(0.3)) {
    input(draft_->add_input(DType::i64, dims, Range{-least, least - 1}));
    return true;
  }
  std::vector<Number> elements(element_count(evaluate(dims, {})));
  for (Number& element : elements) element = random().between(-least, least - 1);
  constant(DType::i64, evaluate(dims, {}), elements);
  return true;
}

void Sketch::maybe(std::string name, Operand value) {
  if (random().chance(0.5)) set(std::move(name), std::move(value));
}

void Sketch::choose(std::string name, std::initializer_list<const char*> words) {
  set(std::move(name), std::string(random().pick(words)));
}

bool Sketch::add(const char* op_type, size_t outputs) {
  const OnnxCall call{.op_type = op_type, .opset = opset_, .outputs = std::vector(outputs, true)};
  return draft_->add(onnx::make_node(call, inputs_, attributes_));
}

}  // namespace shapefuzz::fuzz
