#include "ir/case.h"

#include <fmt/format.h>

#include "ir/error.h"
#include "ir/onnx/elements.h"

namespace shapefuzz {
namespace {

void check_kind(const Value& input, const Datum& argument) {
  const auto* tensor = std::get_if<HostTensor>(&argument);
  if ((tensor != nullptr) != input.type.is_tensor)
    invalid("{} must be a {}", input.name, input.type.is_tensor ? "tensor" : "number");
  const DType dtype = tensor != nullptr ? tensor->dtype : std::get<Number>(argument).dtype();
  if (dtype != input.type.dtype)
    invalid("{} must be {}, not {}", input.name, name_of(input.type.dtype), name_of(dtype));
  if (tensor == nullptr) return;
  if (tensor->layout.rank() != input.type.rank())
    invalid("{} must have rank {}, not {}", input.name, input.type.rank(), tensor->layout.rank());
  if (input.contiguous && !tensor->layout.is_contiguous())
    invalid("{} is not contiguous, so its declaration needs `strided`", input.name);
}

}  // namespace

std::vector<Datum> Case::arguments(size_t call) const {
  std::vector<Datum> all = calls[call];
  all.insert(all.end(), state.begin(), state.end());
  return all;
}

void require_in_range(const Value& symbol, int64_t value) {
  const Range range = symbol.type.range;
  if (!range.contains(value)) invalid("{} = {} is outside {}..{}", symbol.name, value, range.lo, range.hi);
}

std::vector<int64_t> bind_symbols(const Graph& graph, std::span<const Datum> arguments) {
  const std::vector<ValueId> inputs = graph.inputs_and_state();
  if (arguments.size() != inputs.size()) invalid("expected {} arguments, got {}", inputs.size(), arguments.size());

  std::vector<int64_t> symbols(graph.values.size());
  const auto bind = [&](ValueId id, int64_t value) {
    require_in_range(graph[id], value);
    symbols[index_of(id)] = value;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = graph[inputs[i]];
    check_kind(input, arguments[i]);
    if (input.type.is_int()) bind(inputs[i], std::get<Number>(arguments[i]).integer());
    for (int axis = 0; axis < input.type.rank(); ++axis)
      if (const auto size = input.type.dims[axis].as_symbol())
        bind(*size, std::get<HostTensor>(arguments[i]).shape()[axis]);
  }

  std::map<const Bytes*, const Value*> owners;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto* tensor = std::get_if<HostTensor>(&arguments[i]);
    if (tensor == nullptr) continue;
    const Value& input = graph[inputs[i]];
    if (const Shape declared = evaluate(input.type.dims, symbols); declared != tensor->shape())
      invalid("{} must have shape [{}], not [{}]", input.name, fmt::join(declared, ", "),
              fmt::join(tensor->shape(), ", "));
    onnx::require_elements(input, *tensor, symbols);
    const Value& owner = *owners.try_emplace(tensor->storage.get(), &input).first->second;
    if (owner.storage != input.storage)
      invalid("{0} shares memory with {1}, so its declaration needs `aliases {1}`", input.name, owner.name);
  }
  return symbols;
}

}  // namespace shapefuzz
