#include "ir/inline.h"

#include <algorithm>

#include "ir/infer.h"

namespace shapefuzz {
namespace {

using Keep = std::function<bool(const Node&)>;

/// The op that hands a value on with the given relation to its memory.
std::string_view carrier(Aliasing aliasing) {
  if (aliasing == Aliasing::fresh) return "clone";
  return aliasing == Aliasing::view ? "alias" : "contiguous";
}

bool is_inlined(const Node& node, const Keep& keep) { return must_expand(node) || (node.expansion && !keep(node)); }

void append(Graph& graph, Node node, const Keep& keep, std::vector<Node>& nodes) {
  for (Region& region : node.regions)
    for (Node& nested : std::exchange(region.nodes, {})) append(graph, std::move(nested), keep, region.nodes);

  const bool expands = is_inlined(node, keep);
  if (!node.out.empty() || (node.in_place && expands)) {
    const std::vector<ValueId> destinations = node.destinations();
    node.in_place = false;
    node.out.clear();
    infer(graph, node);
    const std::vector<ValueId> results = node.results;
    append(graph, std::move(node), keep, nodes);
    for (size_t i = 0; i < results.size(); ++i) nodes.push_back(make_node("copy_", {destinations[i], results[i]}));
    return;
  }
  if (!expands) {
    nodes.push_back(std::move(node));
    return;
  }

  const size_t first = nodes.size();
  for (const Node& step : node.expansion->nodes) append(graph, step, keep, nodes);
  for (size_t i = 0; i < node.results.size(); ++i) {
    ValueId output = node.expansion->outputs[i];
    if (!graph[output].type.is_tensor) {  // A number has no carrier, so the last step, an `item`, gives it directly.
      nodes.back().results = {node.results[i]};
      continue;
    }
    // Later nodes may rely on a layout that the op promises and its last step does not.
    if (graph[node.results[i]].contiguous && !graph[output].contiguous)
      output = Builder(graph, nodes)("contiguous", {output}).id();
    nodes.push_back(make_node(carrier(node.aliasing), {output}));
    nodes.back().results = {node.results[i]};
  }
  for (Node& added : std::span(nodes).subspan(first)) added.line = node.line;
}

void append_unwrapped(Node node, std::vector<Node>& nodes) {
  for (Region& region : node.regions)
    for (Node& nested : std::exchange(region.nodes, {})) append_unwrapped(std::move(nested), region.nodes);
  if (!node.wraps_itself && node.updates.empty()) {
    nodes.push_back(std::move(node));
    return;
  }
  const size_t first = nodes.size();
  for (const Node& step : node.expansion->nodes) append_unwrapped(step, nodes);
  for (size_t i = 0; i < node.results.size(); ++i) {
    nodes.push_back(make_node("clone", {node.expansion->outputs[i]}));
    nodes.back().results = {node.results[i]};
  }
  for (Node& added : std::span(nodes).subspan(first)) added.line = node.line;
}

/// Autocast casts a tensor that requires gradients only once, so its gradient is added up in the half type.
void share_casts_of_leaves(Graph& graph) {
  std::vector<Node> casts;
  for (const ValueId leaf : graph.differentiated()) {
    if (graph[leaf].type.dtype != DType::f32) continue;
    const ValueId shared = Builder(graph, casts)("to", {leaf, *graph.autocast}).id();
    for_each_node(graph.body, [&](Node& node) {
      if (node.wraps_itself && node.compute_dtype == graph.autocast)
        std::ranges::replace(node.operands, Operand(leaf), Operand(shared));
    });
  }
  graph.body.nodes.insert(graph.body.nodes.begin(), casts.begin(), casts.end());
  verify(graph);
}

}  // namespace

bool must_expand(const Node& node) { return node.expansion && (!node.op->composite || node.wraps_itself); }

void unwrap(Graph& graph) {
  bool needed = graph.autocast.has_value();
  for_each_node(graph.body, [&](const Node& node) { needed |= !node.updates.empty(); });
  if (!needed) return;
  if (graph.autocast) share_casts_of_leaves(graph);
  graph.autocast.reset();
  for (Node& node : std::exchange(graph.body.nodes, {})) append_unwrapped(std::move(node), graph.body.nodes);
  verify(graph);
}

void inline_composites(Graph& graph, const Keep& keep) {
  unwrap(graph);
  bool needed = false;
  for_each_node(graph.body, [&](const Node& node) { needed |= !node.out.empty() || is_inlined(node, keep); });
  if (!needed) return;
  for (Node& node : std::exchange(graph.body.nodes, {})) append(graph, std::move(node), keep, graph.body.nodes);
  verify(graph);
}

}  // namespace shapefuzz
