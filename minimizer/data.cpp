// Reductions of layouts, dtypes and values.
#include <algorithm>
#include <cmath>

#include "minimizer/arguments.h"

namespace shapefuzz::minimizer {
namespace {

/// The new value of an element, from its row-major position and its old value.
double filled(Fill fill, int64_t position, double old) {
  switch (fill) {
    case Fill::zeros: return 0;
    case Fill::ones: return 1;
    case Fill::count: return static_cast<double>(position);
    case Fill::rounded: break;
  }
  return std::isfinite(old) ? std::round(std::clamp(old, -9.0, 9.0)) + 0.0 : old;
}

void convert(Case& candidate, ValueId id, DType dtype) {
  update_tensor(candidate, id, [&](const HostTensor& old) {
    return refilled(old, dtype, [](int64_t, Number value) { return value; });
  });
  candidate.graph[id].type.dtype = dtype;
}

}  // namespace

DType plain_dtype(DType dtype) { return is_float(dtype) ? DType::f32 : dtype == DType::boolean ? dtype : DType::i64; }

void simplify_layouts(Case& candidate, Choices& choices) {
  for (const ValueId id : given_tensors(candidate.graph)) {
    Value& input = candidate.graph[id];
    bool plain = input.contiguous && input.storage == id;
    update_tensor(candidate, id, [&](const HostTensor& old) {
      plain &= old.layout.offset == 0;
      return old;
    });
    if (plain || !choices.take_next()) continue;
    update_tensor(candidate, id, row_major);
    input.contiguous = true;
    input.storage = id;
  }
}

/// First every tensor of a dtype, since most ops want their operands alike, and then each by itself.
void simplify_dtypes(Case& candidate, Choices& choices) {
  Graph& graph = candidate.graph;
  std::map<DType, std::vector<ValueId>> by_dtype;
  for (const ValueId id : given_tensors(graph))
    if (const DType dtype = graph[id].type.dtype; dtype != plain_dtype(dtype)) by_dtype[dtype].push_back(id);
  for (const auto& [dtype, ids] : by_dtype) {
    if (ids.size() > 1 && choices.take_next())
      for (const ValueId id : ids) convert(candidate, id, plain_dtype(dtype));
    for (const ValueId id : ids)
      if (choices.take_next()) convert(candidate, id, plain_dtype(dtype));
  }
}

template <Fill fill>
void refill(Case& candidate, Choices& choices) {
  for (const ValueId id : given_tensors(candidate.graph)) {
    // Known elements are shapes and axes, which the reductions of sizes see to.
    if (candidate.graph[id].elements || !choices.take_next()) continue;
    update_tensor(candidate, id, [](const HostTensor& old) {
      return refilled(old, old.dtype, [&](int64_t position, Number value) {
        const double real = filled(fill, position, value.real());
        return is_float(old.dtype) ? Number(real) : Number(static_cast<int64_t>(real));
      });
    });
  }
}

template void refill<Fill::zeros>(Case&, Choices&);
template void refill<Fill::ones>(Case&, Choices&);
template void refill<Fill::count>(Case&, Choices&);
template void refill<Fill::rounded>(Case&, Choices&);

int64_t value_complexity(const HostTensor& tensor) {
  // Nobody reads more than the start of a large tensor.
  constexpr int64_t max_read = 1024;
  HostTensor start = tensor;
  int64_t room = max_read;
  for (auto size = start.layout.shape.rbegin(); size != start.layout.shape.rend(); ++size) {
    *size = std::min(*size, room);
    room /= std::max<int64_t>(*size, 1);
  }
  const std::vector<Number> elements = start.elements();
  const auto keeps_all = [&](Fill fill) {
    int64_t position = 0;
    return std::ranges::all_of(elements, [&](Number value) {
      const double kept = filled(fill, position++, value.real());
      return kept == value.real() || std::isnan(kept);
    });
  };
  if (keeps_all(Fill::zeros) || keeps_all(Fill::ones) || keeps_all(Fill::count)) return 0;
  return keeps_all(Fill::rounded) ? 1 : 2;
}

}  // namespace shapefuzz::minimizer
