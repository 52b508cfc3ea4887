// Reductions of branches and loops. Those of single nodes work inside them too.
#include <algorithm>

#include "ir/edit.h"
#include "minimizer/arguments.h"
#include "minimizer/rehearsal.h"

namespace shapefuzz::minimizer {
namespace {

using Replacements = std::vector<std::pair<ValueId, Operand>>;

/// Puts the nodes of a branch, or of a loop's first iteration, in the place of their owner.
Replacements inline_chosen(Region& home, Choices& choices) {
  for (auto node = home.nodes.begin(); node != home.nodes.end(); ++node) {
    for (Region& region : node->regions) {
      if (!choices.take_next()) continue;
      Replacements replacements;
      for (size_t i = 0; i < node->results.size(); ++i) replacements.emplace_back(node->results[i], region.outputs[i]);
      for (size_t i = 0; i < region.inputs.size(); ++i)
        replacements.emplace_back(region.inputs[i], i == 0 ? Operand(0) : node->operands[1].as<OperandList>()[i - 1]);
      const std::vector<Node> nodes = std::move(region.nodes);
      home.nodes.insert(home.nodes.erase(node), nodes.begin(), nodes.end());
      return replacements;
    }
    for (Region& region : node->regions)
      if (Replacements found = inline_chosen(region, choices); choices.variants() > 0) return found;
  }
  return {};
}

/// What `id`, inside the top-level node `owner`, last held in each call. Zeros where its node did not run.
Call last_values(const Case& test, size_t owner, ValueId id) {
  const Type& type = test.graph[id].type;
  Call values;
  const auto look = [&](size_t /*call*/, size_t node, const reference::Frame& frame) {
    if (node != owner) return;
    values.emplace_back(frame[id].storage
                            ? row_major(reference::sample(frame[id]))
                            : HostTensor::zeros(type.dtype, Layout::row_major(evaluate(type.dims, frame.symbols()))));
  };
  rehearse(test, {}, {.after = look, .nodes = owner + 1});
  return values;
}

}  // namespace

void inline_regions(Case& candidate, Choices& choices) {
  for (const auto& [id, replacement] : inline_chosen(candidate.graph.body, choices))
    replace_uses(candidate.graph, id, replacement);
}

/// A loop's body goes on reading the first value of what it no longer carries.
void drop_yields(Case& candidate, Choices& choices) {
  Replacements replacements;
  for_each_node(candidate.graph.body, [&](Node& node) {
    for (int64_t i = 0; !node.regions.empty() && i < std::ssize(node.results); ++i) {
      if (!choices.take_next()) continue;
      if (std::vector<ValueId>& inputs = node.regions[0].inputs; !inputs.empty()) {
        auto& carried = std::get<OperandList>(node.operands[1]);
        replacements = {{inputs[i + 1], carried[i]}, {node.results[i], carried[i]}};
        inputs.erase(inputs.begin() + i + 1);
        carried.erase(carried.begin() + i);
      }
      std::erase(candidate.graph.body.outputs, node.results[i]);
      node.results.erase(node.results.begin() + i);
      for (Region& region : node.regions) region.outputs.erase(region.outputs.begin() + i);
    }
  });
  for (const auto& [id, replacement] : replacements) replace_uses(candidate.graph, id, replacement);
}

/// A nested node's result becomes an input that holds the value it had. One that only writes just goes.
void cut_nested(Case& candidate, Choices& choices) {
  Graph& graph = candidate.graph;
  const std::function<void(size_t, Node&)> visit = [&](size_t owner, Node& outer) {
    for (Region& region : outer.regions) {
      std::erase_if(region.nodes, [&](const Node& node) { return node.results.empty() && choices.take_next(); });
      for (Node& node : region.nodes) {
        for (const ValueId id : node.results) {
          if (!graph[id].type.is_tensor || !choices.take_next()) continue;
          const Call values = last_values(candidate, owner, id);
          for (size_t call = 0; call < values.size(); ++call) candidate.calls[call].push_back(values[call]);
          replace_uses(graph, id, graph.body.inputs.emplace_back(graph.add_value(graph[id].type)));
        }
        visit(owner, node);
      }
    }
  };
  for (size_t owner = 0; owner < graph.body.nodes.size(); ++owner) visit(owner, graph.body.nodes[owner]);
}

}  // namespace shapefuzz::minimizer
