// Reductions of layouts, dtypes and values.
#include <algorithm>
#include <cmath>

#include "minimizer/reductions.h"

namespace shapefuzz::minimizer {
namespace {

/// The new value of an element, from its row-major position and its old value.
using Fill = double (*)(size_t, double);

constexpr std::array<Fill, 4> fills{
    [](size_t, double) { return 0.0; },
    [](size_t, double) { return 1.0; },
    [](size_t position, double) { return static_cast<double>(position); },
    [](size_t, double old) { return std::isfinite(old) ? std::round(std::clamp(old, -9.0, 9.0)) + 0.0 : 1.0; },
};

Number number_for(DType dtype, double value) {
  return is_float(dtype) ? Number(value) : Number(static_cast<int64_t>(value));
}

HostTensor refilled(const HostTensor& tensor, DType dtype, const std::function<Number(size_t, Number)>& fill) {
  std::vector<Number> elements = tensor.elements();
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = fill(i, elements[i]);
  HostTensor result = HostTensor::zeros(dtype, tensor.layout);
  result.assign(elements);
  return result;
}

void for_each_tensor_input(Case& candidate, const std::function<void(size_t, Value&)>& visit) {
  for (size_t position = 0; position < candidate.graph.body.inputs.size(); ++position)
    if (Value& input = candidate.graph[candidate.graph.body.inputs[position]]; input.type.is_tensor)
      visit(position, input);
}

}  // namespace

void update_input(Case& candidate, size_t position, const std::function<HostTensor(const HostTensor&)>& update) {
  for (Call& call : candidate.calls) call[position] = update(std::get<HostTensor>(call[position]));
}

void simplify_layouts(Case& candidate, Choices& choices) {
  for_each_tensor_input(candidate, [&](size_t position, Value& input) {
    const ValueId id = candidate.graph.body.inputs[position];
    const auto has_offset = [&](const Call& call) { return std::get<HostTensor>(call[position]).layout.offset != 0; };
    const bool plain = input.contiguous && input.storage == id && std::ranges::none_of(candidate.calls, has_offset);
    if (plain || !choices.take_next()) return;
    update_input(candidate, position,
                 [](const HostTensor& old) { return HostTensor::from(old.dtype, old.shape(), old.elements()); });
    input.contiguous = true;
    input.storage = id;
  });
}

/// Toward f32 and i64, which PyTorch's literals have without being told.
void simplify_dtypes(Case& candidate, Choices& choices) {
  for_each_tensor_input(candidate, [&](size_t position, Value& input) {
    const DType plain = is_float(input.type.dtype) ? DType::f32 : DType::i64;
    if (input.type.dtype == plain || input.type.dtype == DType::boolean || !choices.take_next()) return;
    update_input(candidate, position, [&](const HostTensor& old) {
      return refilled(old, plain, [](size_t, Number value) { return value; });
    });
    input.type.dtype = plain;
  });
}

void simplify_values(Case& candidate, Choices& choices) {
  for_each_tensor_input(candidate, [&](size_t position, const Value& input) {
    const DType dtype = input.type.dtype;
    for (const Fill fill : fills) {
      if (!choices.take_next()) continue;
      update_input(candidate, position, [&](const HostTensor& old) {
        return refilled(old, dtype, [&](size_t i, Number value) { return number_for(dtype, fill(i, value.real())); });
      });
    }
  });
}

int64_t value_complexity(const HostTensor& tensor) {
  const std::vector<Number> elements = tensor.elements();
  const auto keeps_all = [&](Fill fill) {
    size_t position = 0;
    return std::ranges::all_of(elements, [&](Number value) { return fill(position++, value.real()) == value.real(); });
  };
  // Zeros, ones and a count are equally easy to read.
  return std::max<int64_t>(std::ranges::find_if(fills, keeps_all) - fills.begin() - 2, 0);
}

}  // namespace shapefuzz::minimizer
