#include "minimizer/explain/resize.h"

#include <algorithm>
#include <numeric>

#include "ir/edit.h"
#include "ir/op.h"
#include "minimizer/arguments.h"
#include "minimizer/explain/lab.h"

namespace shapefuzz::minimizer {
namespace {

using Axis = Extent::Axis;

/// With the axes in memory in the order of `old`'s, and with a gap between elements if `old` has gaps.
Layout laid_out_like(const Layout& old, const Shape& shape, bool contiguous) {
  Layout layout = Layout::row_major(shape);
  layout.offset = old.offset;
  if (contiguous) return layout;
  std::vector<int> inner_first(shape.size());
  std::iota(inner_first.begin(), inner_first.end(), 0);
  std::ranges::sort(inner_first, {}, [&](int axis) { return std::pair(old.strides[axis], -axis); });
  int64_t step = old.extent() - old.offset > old.count() ? 2 : 1;
  for (const int axis : inner_first)
    layout.strides[axis] = std::exchange(step, step * std::max<int64_t>(shape[axis], 1));
  return layout;
}

HostTensor tiled(const HostTensor& old, const Shape& shape, bool contiguous, Keep keep) {
  constexpr int64_t max_elements = 1 << 20;
  const int64_t count = element_count(shape);
  if (count > std::max(max_elements, 2 * old.layout.count())) invalid("too large for an experiment");
  std::vector<Number> elements;
  for (int64_t i = 0; i < count; ++i) {
    if (old.layout.count() == 0) {
      elements.push_back(is_float(old.dtype) ? Number(static_cast<double>((i % 3) + 1)) : Number(int64_t{0}));
      continue;
    }
    const Shape index = coordinates(i, shape);
    int64_t position = old.layout.offset;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t start = keep == Keep::back ? std::max<int64_t>(old.shape()[axis] - shape[axis], 0) : 0;
      position += (start + (index[axis] % old.shape()[axis])) * old.layout.strides[axis];
    }
    elements.push_back(old.load(position));
  }
  HostTensor tensor = HostTensor::zeros(old.dtype, laid_out_like(old.layout, shape, contiguous));
  tensor.assign(elements);
  return tensor;
}

void refit(const Graph& graph, Datum& datum, ValueId id, std::span<const int64_t> symbols, Keep keep) {
  const Value& input = graph[id];
  if (input.type.is_int()) datum = Number(symbols[index_of(id)]);
  auto* tensor = std::get_if<HostTensor>(&datum);
  if (tensor == nullptr) return;
  const Shape shape = evaluate(input.type.dims, symbols);
  if (shape == tensor->shape()) return;
  const auto shares = [&](ValueId other) { return other != id && graph[other].storage == input.storage; };
  if (input.elements || std::ranges::any_of(graph.body.inputs, shares)) invalid("{} cannot be resized", input.name);
  *tensor = tiled(*tensor, shape, input.contiguous, keep);
}

void replace_size_operands(Graph& graph, int64_t from, int64_t to) {
  for_each_node(graph.body, [&](Node& node) {
    for (size_t i = 0; i < node.op->params.size(); ++i) {
      const Param::Kind kind = node.op->params[i].kind;
      if (kind == Param::Kind::size && node.operands[i] == Operand(from)) node.operands[i] = to;
      if (auto* list = std::get_if<OperandList>(&node.operands[i]); list != nullptr && kind == Param::Kind::sizes)
        std::ranges::replace(*list, Operand(from), Operand(to));
    }
  });
}

bool can_change(const Case& test, size_t call, const Extent& extent) {
  // Twice the size keeps what must divide it.
  return std::ranges::any_of(std::array{extent.size + 1, std::max<int64_t>(2 * extent.size, 2)}, [&](int64_t size) {
    const std::optional<Case> variant = changed(test, [&](Case& copy) { resize(copy, call, extent, size); });
    return variant && changed(*variant, [](Case& copy) { reference::expect(copy, {}); });
  });
}

/// The fewest of the axes in `equal` that can change with `extent`'s own.
std::optional<Extent> with_partners(const Case& test, size_t call, const Extent& alone,
                                    const std::vector<Axis>& equal) {
  std::vector<Extent> groups{alone};
  for (const Axis& partner : equal) groups.emplace_back(alone).axes.push_back(partner);
  Extent all = alone;
  all.axes.insert(all.axes.end(), equal.begin(), equal.end());
  if (equal.size() > 1) groups.push_back(all);
  all.in_operands = true;
  groups.push_back(all);
  const auto found = std::ranges::find_if(groups, [&](const Extent& group) { return can_change(test, call, group); });
  return found == groups.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

std::vector<Extent> extents_of(const Case& test, size_t call) {
  const Graph& graph = test.graph;
  const std::vector<int64_t> symbols = bind_symbols(graph, test.arguments(call));
  const auto dim_of = [&](Axis axis) -> const Expr& { return graph[axis.input].type.dims[axis.position]; };
  std::vector<Axis> axes;
  for (const ValueId input : graph.inputs_and_state())
    for (int position = 0; !graph[input].elements && position < graph[input].type.rank(); ++position)
      axes.push_back({input, position});
  std::ranges::sort(axes, {},
                    [&](Axis axis) { return std::pair(graph[axis.input].type.rank() - axis.position, axis.input); });

  std::vector<Extent> extents;
  while (!axes.empty()) {
    const Axis axis = axes.front();
    axes.erase(axes.begin());
    const Expr& dim = dim_of(axis);
    const auto is_equal = [&](Axis other) { return dim_of(other) == dim; };
    Extent extent{fmt::format("{}.shape[{}]", graph[axis.input].name, axis.position), dim.evaluate(symbols),
                  dim.as_symbol()};
    if (extent.symbol) {
      std::erase_if(axes, is_equal);
      extents.push_back(extent);
    } else if (dim.constant()) {
      extent.axes = {axis};
      std::vector<Axis> equal;
      std::ranges::copy_if(axes, std::back_inserter(equal), is_equal);
      if (const std::optional<Extent> group = with_partners(test, call, extent, equal)) {
        for (const Axis& taken : group->axes) std::erase(axes, taken);
        extents.push_back(*group);
      }
    }
  }
  for (const ValueId input : graph.body.inputs)
    if (graph[input].type.is_int()) extents.push_back({graph[input].name, symbols[index_of(input)], input});
  return extents;
}

void resize(Case& test, size_t call, const Extent& extent, int64_t size, Keep keep) {
  Graph& graph = test.graph;
  Bindings bindings = bindings_of(test);
  if (extent.symbol) {
    // Sizes past the declared range are fine as long as the program stays valid, which the caller checks.
    Range& range = graph[*extent.symbol].type.range;
    if (size > range.hi) {
      range.hi = size;
      replace_uses(graph, *extent.symbol, graph.symbol(*extent.symbol));
    }
    bindings[call][index_of(*extent.symbol)] = size;
  }
  for (const Axis& axis : extent.axes) graph[axis.input].type.dims[axis.position] = size;
  if (extent.in_operands) replace_size_operands(graph, extent.size, size);
  for (size_t i = 0; i < test.calls.size(); ++i)
    for (size_t input = 0; input < graph.body.inputs.size(); ++input)
      refit(graph, test.calls[i][input], graph.body.inputs[input], bindings[i], keep);
  for (size_t i = 0; i < graph.state.size(); ++i) refit(graph, test.state[i], graph.state[i], {}, keep);
}

}  // namespace shapefuzz::minimizer
