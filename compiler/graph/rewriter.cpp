#include "compiler/graph/rewriter.h"

#include <algorithm>

#include "compiler/lower/lower.h"
#include "ir/edit.h"
#include "ir/infer.h"

namespace shapefuzz::compiler {

Rewriter::Rewriter(Graph& graph)
    : graph_(&graph),
      builder_(graph, nodes_),
      written_(written_storages(graph)),
      identity_shows_(graph.values.size()),
      producers_(graph.values.size(), -1) {
  const auto show = [&](ValueId id) { identity_shows_[index_of(graph[id].storage)] = true; };
  const bool writes = std::ranges::count(written_, true) > 0;
  std::ranges::for_each(graph.body.outputs, show);
  for_each_node(graph.body, [&](const Node& node) {
    if (reads_layout(node) || !node.regions.empty()) for_each_use(node, show);
    if (node.regions.empty() || !writes) return;
    // A region's results may be any of the tensors that it sees.
    const auto taint = [&](ValueId id) { written_[index_of(graph[id].storage)] = true; };
    for_each_use(node, taint);
    std::ranges::for_each(node.results, taint);
  });
}

bool Rewriter::is_plain(const Node& node) const {
  if (node.results.size() != 1 || !node.regions.empty() || !node.sizes.empty() || node.opaque) return false;
  if (!(*graph_)[node.results[0]].type.is_tensor || reads_layout(node)) return false;
  bool reached = false;
  const auto note = [&](ValueId id) {
    const size_t storage = index_of((*graph_)[id].storage);
    reached |= storage < written_.size() && written_[storage];
  };
  for_each_use(node, note);
  note(node.results[0]);
  return !reached;
}

const Node* Rewriter::producer(const Operand& operand, std::string_view op) const {
  if (!operand.is<ValueId>() || index_of(operand.as<ValueId>()) >= producers_.size()) return nullptr;
  const int64_t position = producers_[index_of(operand.as<ValueId>())];
  return position >= 0 && nodes_[position].op->name == op ? &nodes_[position] : nullptr;
}

void Rewriter::run(const Replace& replace) {
  Graph& graph = *graph_;
  std::vector<std::optional<ValueId>> replacements(graph.values.size());
  bool changed = false;
  for (Node& node : std::exchange(graph.body.nodes, {})) {
    if (changed)
      rewrite_uses(graph, node, [&](ValueId id) { return graph.operand(replacements[index_of(id)].value_or(id)); });
    const bool plain = is_plain(node);
    const std::optional<Term> equal = plain ? replace(node) : std::nullopt;
    if (equal) {
      changed = true;
      const ValueId result = node.results[0];
      // Where the program can tell the two values apart, a copy takes the place of the node.
      const bool is_view = node.aliasing == Aliasing::view;
      if (!identity_shows_[index_of(graph[result].storage)] &&
          graph[result].contiguous == graph[equal->id()].contiguous)
        replacements[index_of(result)] = equal->id();
      else if (!is_view && (graph[equal->id()].contiguous || !graph[result].contiguous))
        node = {.op = &op_named("clone"), .operands = {*equal}, .line = node.line, .results = {result}};
    }
    if (plain) producers_[index_of(node.results[0])] = std::ssize(nodes_);
    nodes_.push_back(std::move(node));
  }
  graph.body.nodes = std::move(nodes_);
  if (changed) verify(graph);
}

}  // namespace shapefuzz::compiler
