// Reductions of sizes, ranks and symbols. Tensors are cropped, so the elements that remain keep their values.
#include <algorithm>
#include <numeric>
#include <set>

#include "ir/edit.h"
#include "ir/op.h"
#include "minimizer/reductions.h"

namespace shapefuzz::minimizer {
namespace {

using Bindings = std::vector<std::vector<int64_t>>;

Bindings bindings_of(const Case& test) {
  Bindings bindings;
  for (size_t call = 0; call < test.calls.size(); ++call)
    bindings.push_back(bind_symbols(test.graph, test.arguments(call)));
  return bindings;
}

/// The dense layout of `shape` whose axes lie in memory in the order of `strides`.
Layout dense_like(const Shape& shape, const Shape& strides) {
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t axis) { return std::pair(-strides[axis], axis); });
  Layout layout{shape, strides};
  int64_t step = 1;
  for (const size_t axis : order) layout.strides[axis] = std::exchange(step, step * std::max<int64_t>(shape[axis], 1));
  return layout;
}

bool is_aliased(const Graph& graph, ValueId input) {
  return std::ranges::count(graph.body.inputs, graph[input].storage, [&](ValueId id) { return graph[id].storage; }) > 1;
}

HostTensor cropped(HostTensor tensor, const Shape& shape, const Graph& graph, ValueId input, Keep keep) {
  if (!std::ranges::equal(shape, tensor.shape(), std::less_equal())) invalid("a size would grow");
  const bool was_dense = tensor.layout == dense_like(tensor.shape(), tensor.layout.strides);
  for (size_t axis = 0; keep == Keep::back && axis < shape.size(); ++axis)
    if (tensor.layout.count() > 0)
      tensor.layout.offset += (tensor.shape()[axis] - shape[axis]) * tensor.layout.strides[axis];
  tensor.layout.shape = shape;
  if (is_aliased(graph, input)) {
    if (graph[input].contiguous) tensor.layout.strides = Layout::row_major(shape).strides;
    return tensor;
  }
  if (!was_dense && !graph[input].contiguous) return tensor;
  HostTensor packed = HostTensor::zeros(
      tensor.dtype, graph[input].contiguous ? Layout::row_major(shape) : dense_like(shape, tensor.layout.strides));
  packed.assign(tensor.elements());
  return packed;
}

/// Makes every call's arguments fit the graph's declarations under `bindings`.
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

/// Boldest first. 2 comes before 1 and 0, which compilers treat apart and so rarely keep a failure.
std::vector<int64_t> smaller_than(int64_t value, int64_t least) {
  std::vector<int64_t> smaller;
  for (const int64_t next : {int64_t{2}, int64_t{1}, int64_t{3}, value / 2, value - (value / 4), value - 1})
    if (next < value && next >= std::max<int64_t>(least, 1) && std::ranges::count(smaller, next) == 0)
      smaller.push_back(next);
  return smaller;
}

void replace_literal(Operand& operand, int64_t from, int64_t to) {
  if (operand == Operand(from)) operand = to;
  if (auto* list = std::get_if<OperandList>(&operand))
    for (Operand& item : *list) replace_literal(item, from, to);
}

void for_each_size_operand(Graph& graph, const std::function<void(Operand&)>& visit) {
  for_each_node(graph.body, [&](Node& node) {
    for (size_t i = 0; i < node.op->params.size(); ++i)
      if (node.op->params[i].kind == Param::Kind::size || node.op->params[i].kind == Param::Kind::sizes)
        visit(node.operands[i]);
  });
}

std::set<int64_t> literal_sizes(Graph& graph) {
  std::set<int64_t> literals;
  const std::function<void(const Operand&)> collect = [&](const Operand& operand) {
    if (operand.is<Expr>()) literals.insert(operand.as<Expr>().constant().value_or(0));
    if (operand.is<OperandList>()) std::ranges::for_each(operand.as<OperandList>(), collect);
  };
  for (const ValueId input : graph.inputs_and_state()) collect(Operand::list(graph[input].type.dims));
  for_each_size_operand(graph, collect);
  return literals;
}

/// The positions of the inputs and state that are known to hold `value`, as ONNX's shapes are.
std::vector<size_t> holders_of(const Graph& graph, int64_t value) {
  const std::vector<ValueId> inputs = graph.inputs_and_state();
  std::vector<size_t> positions;
  for (size_t i = 0; i < inputs.size(); ++i)
    if (const auto& known = graph[inputs[i]].elements; known && std::ranges::count(*known, Operand(value)) != 0)
      positions.push_back(i);
  return positions;
}

void replace_held(Case& candidate, int64_t from, int64_t to) {
  const auto replaced = [&](const HostTensor& old) {
    std::vector<Number> elements = old.elements();
    std::ranges::replace_if(elements, [&](const Number& element) { return element.integer() == from; }, Number(to));
    return HostTensor::from(old.dtype, old.shape(), elements);
  };
  const size_t inputs = candidate.graph.body.inputs.size();
  for (const size_t position : holders_of(candidate.graph, from)) {
    if (position < inputs)
      update_input(candidate, position, replaced);
    else
      candidate.state[position - inputs] = replaced(std::get<HostTensor>(candidate.state[position - inputs]));
  }
}

Operand literal(const Number& number) {
  if (number.dtype() == DType::f64) return number.real();
  return number.dtype() == DType::boolean ? Operand(number.integer() != 0) : Operand(number.integer());
}

}  // namespace

/// One query for the common case in which all that matters is which sizes are equal, and which are 0 or 1.
void compress_sizes(Case& candidate, Choices& choices) {
  if (!choices.take_next()) return;
  Bindings bindings = bindings_of(candidate);
  std::set<int64_t> seen{0, 1};
  for (const auto& symbols : bindings)
    for (const ValueId size : candidate.graph.sizes) seen.insert(symbols[index_of(size)]);
  for (auto& symbols : bindings)
    for (const ValueId size : candidate.graph.sizes) {
      int64_t& value = symbols[index_of(size)];
      value = std::max(std::distance(seen.begin(), seen.find(value)), candidate.graph[size].type.range.lo);
    }
  rebind(candidate, bindings, Keep::front);
}

template <Keep keep>
void shrink_sizes(Case& candidate, Choices& choices) {
  const Graph& graph = candidate.graph;
  std::vector<ValueId> symbols = graph.sizes;
  std::ranges::copy_if(graph.body.inputs, std::back_inserter(symbols),
                       [&](ValueId id) { return graph[id].type.is_int(); });
  Bindings bindings = bindings_of(candidate);
  for (auto& values : bindings) {
    // Sizes that are equal in a call often have to be, so they also shrink together.
    std::map<int64_t, std::vector<ValueId>> equals;
    for (const ValueId id : symbols) equals[values[index_of(id)]].push_back(id);
    std::vector<std::vector<ValueId>> groups;
    for (const auto& [value, ids] : equals)
      if (ids.size() > 1) groups.push_back(ids);
    for (const ValueId id : symbols) groups.push_back({id});

    const std::vector<int64_t> before = values;
    for (const std::vector<ValueId>& group : groups)
      for (const int64_t smaller : smaller_than(before[index_of(group[0])], graph[group[0]].type.range.lo))
        if (choices.take_next())
          for (const ValueId id : group) values[index_of(id)] = smaller;
  }
  rebind(candidate, bindings, keep);
}

/// Equal literals shrink together, since they usually describe one axis.
template <Keep keep>
void shrink_literal_sizes(Case& candidate, Choices& choices) {
  Graph& graph = candidate.graph;
  const Bindings bindings = bindings_of(candidate);
  for (const int64_t size : literal_sizes(graph)) {
    for (const int64_t smaller : smaller_than(size, 1)) {
      // An equal element may be this size in a shape, or something else, such as an axis.
      const bool in_shapes = !holders_of(graph, size).empty() && choices.take_next();
      if (!in_shapes && !choices.take_next()) continue;
      if (in_shapes) replace_held(candidate, size, smaller);
      for (const ValueId input : graph.inputs_and_state())
        std::ranges::replace(graph[input].type.dims, Expr(size), Expr(smaller));
      for_each_size_operand(graph, [&](Operand& operand) { replace_literal(operand, size, smaller); });
    }
  }
  rebind(candidate, bindings, keep);
}

template void shrink_sizes<Keep::front>(Case&, Choices&);
template void shrink_sizes<Keep::back>(Case&, Choices&);
template void shrink_literal_sizes<Keep::front>(Case&, Choices&);
template void shrink_literal_sizes<Keep::back>(Case&, Choices&);

/// An input keeps its first slice along the axis.
void drop_axes(Case& candidate, Choices& choices) {
  Graph& graph = candidate.graph;
  for (size_t position = 0; position < graph.body.inputs.size(); ++position) {
    const ValueId id = graph.body.inputs[position];
    for (int axis = graph[id].type.rank(); axis-- > 0;) {
      if (!choices.take_next()) continue;
      update_input(candidate, position, [&](const HostTensor& tensor) {
        Shape shape = tensor.shape();
        shape[axis] = 1;
        HostTensor slice = cropped(tensor, shape, graph, id, Keep::front);
        slice.layout.shape.erase(slice.layout.shape.begin() + axis);
        slice.layout.strides.erase(slice.layout.strides.begin() + axis);
        return slice;
      });
      graph[id].type.dims.erase(graph[id].type.dims.begin() + axis);
    }
  }
}

/// A size that every call gives the same value becomes a literal, and so does the first value of a scalar argument.
void freeze_symbols(Case& candidate, Choices& choices) {
  Graph& graph = candidate.graph;
  const Bindings bindings = bindings_of(candidate);
  for (const ValueId size : graph.sizes) {
    const auto differs = [&](const auto& symbols) { return symbols[index_of(size)] != bindings[0][index_of(size)]; };
    if (std::ranges::none_of(bindings, differs) && choices.take_next())
      replace_uses(graph, size, bindings[0][index_of(size)]);
  }
  for (size_t i = 0; i < graph.body.inputs.size(); ++i)
    if (const auto* number = std::get_if<Number>(&candidate.calls[0][i]); number != nullptr && choices.take_next())
      replace_uses(graph, graph.body.inputs[i], literal(*number));
}

}  // namespace shapefuzz::minimizer
