#include "minimizer/arguments.h"

#include <algorithm>
#include <numeric>

#include "ir/error.h"

namespace shapefuzz::minimizer {
namespace {

/// A layout of `shape` that is to `old` as a model is to the real thing: its axes lie in memory in the same order,
/// with gaps and repeats in the same places, but the gaps are small.
Layout miniature(const Layout& old, const Shape& shape) {
  constexpr int64_t widest_vector = 16;
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t axis) { return std::pair(-old.strides[axis], axis); });
  Layout layout{shape, old.strides, old.offset == 0 ? 0 : ((old.offset - 1) % widest_vector) + 1};
  int64_t old_step = 1;
  int64_t step = 1;
  for (const size_t axis : order) {
    if (old.strides[axis] == 0) continue;
    layout.strides[axis] = step + (old.strides[axis] > old_step ? 1 : 0);
    old_step = old.strides[axis] * std::max<int64_t>(old.shape[axis], 1);
    step = layout.strides[axis] * std::max<int64_t>(shape[axis], 1);
  }
  return layout;
}

bool is_aliased(const Graph& graph, ValueId input) {
  return std::ranges::count(graph.body.inputs, graph[input].storage, [&](ValueId id) { return graph[id].storage; }) > 1;
}

}  // namespace

Bindings bindings_of(const Case& test) {
  Bindings bindings;
  for (size_t call = 0; call < test.calls.size(); ++call)
    bindings.push_back(bind_symbols(test.graph, test.arguments(call)));
  return bindings;
}

void rebind(Case& candidate, const Bindings& bindings, Keep keep) {
  const Graph& graph = candidate.graph;
  const auto refit = [&](Datum& datum, ValueId id, const std::vector<int64_t>& symbols) {
    if (graph[id].type.is_int()) datum = Number(symbols[index_of(id)]);
    if (auto* tensor = std::get_if<HostTensor>(&datum))
      if (const Shape shape = evaluate(graph[id].type.dims, symbols); shape != tensor->shape())
        *tensor = cropped(*tensor, shape, graph, id, keep);
  };
  for (size_t call = 0; call < bindings.size(); ++call)
    for (size_t i = 0; i < graph.body.inputs.size(); ++i)
      refit(candidate.calls[call][i], graph.body.inputs[i], bindings[call]);
  for (size_t i = 0; i < graph.state.size(); ++i) refit(candidate.state[i], graph.state[i], {});
}

void update_tensor(Case& candidate, ValueId id, const std::function<HostTensor(const HostTensor&)>& update) {
  const auto update_in = [&](std::vector<Datum>& data, const std::vector<ValueId>& ids) {
    if (const auto found = std::ranges::find(ids, id); found != ids.end())
      data[found - ids.begin()] = update(std::get<HostTensor>(data[found - ids.begin()]));
  };
  for (Call& call : candidate.calls) update_in(call, candidate.graph.body.inputs);
  update_in(candidate.state, candidate.graph.state);
}

std::vector<ValueId> given_tensors(const Graph& graph) {
  std::vector<ValueId> ids = graph.inputs_and_state();
  std::erase_if(ids, [&](ValueId id) { return !graph[id].type.is_tensor; });
  return ids;
}

HostTensor cropped(HostTensor tensor, const Shape& shape, const Graph& graph, ValueId input, Keep keep) {
  if (!std::ranges::equal(shape, tensor.shape(), std::less_equal())) invalid("a size would grow");
  const Layout old = tensor.layout;
  for (size_t axis = 0; keep == Keep::back && axis < shape.size(); ++axis)
    if (old.count() > 0) tensor.layout.offset += (old.shape[axis] - shape[axis]) * old.strides[axis];
  tensor.layout.shape = shape;
  if (is_aliased(graph, input)) {
    if (graph[input].contiguous) tensor.layout.strides = Layout::row_major(shape).strides;
    return tensor;
  }
  if (graph[input].contiguous && old.offset == 0) return row_major(tensor);
  Layout layout = miniature(old, shape);
  if (graph[input].contiguous) layout.strides = Layout::row_major(shape).strides;
  HostTensor copy = HostTensor::zeros(tensor.dtype, std::move(layout));
  copy.assign(tensor.elements());
  return copy;
}

HostTensor row_major(const HostTensor& tensor) {
  return {tensor.dtype, Layout::row_major(tensor.shape()), std::make_shared<Bytes>(tensor.packed())};
}

HostTensor refilled(const HostTensor& tensor, DType dtype, const std::function<Number(int64_t, Number)>& fill) {
  HostTensor result = HostTensor::zeros(dtype, tensor.layout);
  int64_t index = 0;
  tensor.layout.for_each_position(
      [&](int64_t position) { result.store(position, fill(index++, tensor.load(position))); });
  return result;
}

}  // namespace shapefuzz::minimizer
