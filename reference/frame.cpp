#include "reference/frame.h"

#include <algorithm>

#include "ir/inline.h"
#include "reference/flushing.h"
#include "reference/ops/families.h"

namespace shapefuzz::reference {
namespace {

const Evaluators& evaluators() {
  static const Evaluators table = [] {
    Evaluators all;
    for (const auto add :
         {add_pointwise, add_reductions, add_affine, add_order, add_losses, add_views, add_creation, add_indexing,
          add_scattering, add_network, add_normalization, add_linear_algebra, add_control})
      add(all);
    return all;
  }();
  return table;
}

Elements converted(Elements elements, DType from, DType to) {
  if (from != to)
    for (Element& element : elements) element = convert(element, from, to);
  return elements;
}

/// Marks the positions that `tensor` covers. Says whether any was marked already.
bool covers_again(const Tensor& tensor, std::vector<bool>& covered, bool mark) {
  bool again = false;
  tensor.layout.for_each_position([&](int64_t position) {
    again |= covered[position];
    if (mark) covered[position] = true;
  });
  return again;
}

void require_unshared_updates(const Frame& frame, const Node& node) {
  for (const ValueId updated : node.updates) {
    int sharers = 0;
    for_each_use(node, [&](ValueId id) { sharers += static_cast<int>(frame[id].storage == frame[updated].storage); });
    if (sharers > 1) throw Undecidable("an op may read statistics that it has already updated");
  }
}

}  // namespace

bool has_evaluator(const OpRecord& op) { return evaluators()[op] != nullptr; }

void Frame::bind(ValueId id, Tensor value) {
  values_.resize(graph_->values.size());
  symbols_.resize(graph_->values.size());
  if ((*graph_)[id].type.is_int()) {
    const Range range = value.storage->elements[0].integer();
    if (!range.is_point()) throw Undecidable("an integer that sizes may depend on is not exact");
    symbols_[index_of(id)] = range.lo;
  }
  if (profile_.flushes_subnormals) allow_flushing(value, 1);
  values_[index_of(id)] = std::move(value);
}

void Frame::bind(ValueId id, int64_t value) { bind(id, Tensor::dense(DType::i64, {}, {Range{value, value}})); }

void Frame::run(const Region& region) {
  for (const Node& node : region.nodes) run(node);
}

void Frame::run(const Node& node) {
  if (node.opaque) {
    run_opaque(node);
    return;
  }
  Evaluation evaluation(*graph_, node, *this);
  try {
    for (const Requirement& requirement : node.requirements)
      if (!node.must_run_before(requirement)) requirement.enforce(symbols_);
    require_unshared_updates(*this, node);
    const Flushing flushing(*this, node);
    if (const Evaluator& evaluate = evaluators()[*node.op]; evaluate && !must_expand(node))
      evaluate(evaluation);
    else
      evaluation.expand();
    flushing.finish(evaluation.results());
    const std::vector<ValueId> destinations = node.destinations();
    for (size_t i = 0; i < destinations.size(); ++i) store(node, (*this)[destinations[i]], evaluation.results()[i]);
  } catch (const InvalidProgram& error) {
    if (!node.regions.empty()) throw;
    invalid("{}{}: {}", node.line > 0 ? fmt::format("line {}: ", node.line) : "", node.name(), error.what());
  }
  for (size_t i = 0; i < node.results.size(); ++i) bind(node.results[i], std::move(evaluation.results()[i]));
}

/// An unknown op may give any values, return a view of an operand, or, if its name says so, write to one.
void Frame::run_opaque(const Node& node) {
  if (!node.sizes.empty()) throw Undecidable("a size comes from an opaque op");
  const auto unknown = [](DType dtype, const Shape& shape) {
    return Elements(element_count(shape), Element::anything(dtype));
  };
  std::vector<Tensor> operands;
  for_each_use(node, [&](ValueId id) {
    if ((*graph_)[id].type.is_tensor) operands.push_back((*this)[id]);
  });
  if (node.may_write())
    for (const Tensor& operand : operands) operand.assign(unknown(operand.dtype, operand.shape()));
  for (const ValueId id : node.results) {
    const Type& type = (*graph_)[id].type;
    const Shape shape = evaluate(type.dims, symbols_);
    const Tensor result = Tensor::dense(type.dtype, shape, unknown(type.dtype, shape));
    result.storage->layout_is_certain = false;
    for (const Tensor& operand : operands) entangle(operand, result);
    bind(id, result);
  }
}

void Frame::store(const Node& node, const Tensor& destination, const Tensor& result) {
  std::vector<bool> covered(destination.storage->elements.size());
  if (covers_again(destination, covered, true)) invalid("several elements of the destination share memory");
  std::vector<ValueId> sources;
  for (const Operand& operand : std::span(node.operands).subspan(node.in_place ? 1 : 0))
    for_each_use(operand, [&](ValueId id) { sources.push_back(id); });
  for (const ValueId id : sources) {
    if (!(*graph_)[id].type.is_tensor) continue;
    const Tensor& source = (*this)[id];
    const bool same_memory = source.storage == destination.storage;
    const bool in_step = source.layout == destination.layout && node.op->family == Family::pointwise;
    if (same_memory ? !in_step && covers_again(source, covered, false)
                    : source.storage->kin && source.storage->kin == destination.storage->kin)
      throw Undecidable("an in-place op may read what it has already written");
  }
  destination.assign(converted(result.elements(), result.dtype, destination.dtype));
}

Tensor Evaluation::tensor(int param) const {
  const Operand& given = operand(param);
  if (given.is<ValueId>()) return (*frame_)[given.as<ValueId>()];
  Number number;
  if (given.is<Expr>()) number = integer(param);
  if (given.is<double>()) number = given.as<double>();
  if (given.is<bool>()) number = given.as<bool>();
  return Tensor::dense(number.dtype(), {}, {Element::exactly(number)});
}

Shape Evaluation::result_shape() const { return evaluate(result_dims(), frame_->symbols()); }

Elements Evaluation::read(int param, DType dtype, const Shape& shape) const {
  Tensor source = tensor(param);
  if (source.dtype != dtype) {
    source = Tensor::dense(dtype, source.shape(), converted(source.elements(), source.dtype, dtype));
    if (frame_->profile().flushes_subnormals) allow_flushing(source, 1);
  }
  return source.broadcast_to(shape).elements();
}

Element Evaluation::stored_number(int param, DType dtype) const {
  const Element given = tensor(param).elements().front();
  const Element stored = convert(given, this->dtype(param), dtype);
  if (dtype == DType::boolean) return stored;
  const Interval value = convert(given, this->dtype(param), DType::f64).real();
  const Range range = info(dtype).range;
  bool fits = !value.is_finite() || stored.real().is_finite();
  if (!is_float(dtype)) {
    // PyTorch lets a negative integer wrap around into u8.
    const Range allowed{dtype == DType::u8 ? -range.hi : range.lo, range.hi};
    fits = is_float(this->dtype(param))
               ? value.lo >= static_cast<double>(range.lo) && value.hi <= static_cast<double>(range.hi)
               : allowed.contains(given.integer());
  }
  if (fits) return stored;
  if (value.is_point() || value.is_nan()) invalid("{} does not fit in {}", value.lo, name_of(dtype));
  throw Undecidable("a number may not fit in its tensor");
}

void Evaluation::bind_size(int64_t value) {
  frame_->bind(node().sizes.front(), value);
  for (const Requirement& requirement : node().requirements) requirement.enforce(frame_->symbols());
}

void Evaluation::result(Elements elements) {
  const Value& declared = graph()[(node().results.empty() ? node().destinations() : node().results)[results_.size()]];
  results_.push_back(Tensor::dense(node().in_place ? node().result_dtype : declared.type.dtype,
                                   evaluate(declared.type.dims, frame_->symbols()), std::move(elements)));
  results_.back().storage->layout_is_certain = declared.contiguous;
}

void Evaluation::expand() {
  frame_->run(*node().expansion);
  for (const Requirement& requirement : node().requirements) requirement.enforce(frame_->symbols());
  for (const ValueId output : node().expansion->outputs) {
    if (node().aliasing == Aliasing::fresh)
      result((*frame_)[output].elements());
    else
      result((*frame_)[output]);
  }
}

void Evaluation::view(Layout layout) { results_.push_back({dtype(0), std::move(layout), tensor(0).storage}); }

}  // namespace shapefuzz::reference
