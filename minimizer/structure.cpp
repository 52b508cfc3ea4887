// Reductions of calls, outputs, options and nodes.
#include <algorithm>

#include "ir/edit.h"
#include "ir/infer.h"
#include "minimizer/reductions.h"
#include "reference/interpreter.h"

namespace shapefuzz::minimizer {
namespace {

template <class Items>
void drop_chosen(Items& items, Choices& choices) {
  for (auto item = items.begin(); item != items.end();)
    item = choices.take_next() ? items.erase(item) : std::next(item);
}

void record_results(Case& candidate, const std::vector<bool>& cut) {
  const Graph& graph = candidate.graph;
  std::vector<Call> calls = candidate.calls;
  reference::replay(candidate, [&](size_t call, size_t node, const reference::Frame& frame) {
    if (!cut[node]) return;
    for (const ValueId id : graph.body.nodes[node].results) {
      const HostTensor recorded = reference::sample(frame[id]);
      calls[call].push_back(graph[id].type.is_tensor ? Datum(recorded) : recorded.load(0));
    }
  });
  candidate.calls = std::move(calls);
}

/// Literals that are simpler than `operand`, and of its kind.
OperandList simpler_than(const Operand& operand) {
  if (operand.is<double>() && operand != Operand(1.0)) return {1.0};
  if (operand.is<Expr>() && !operand.as<Expr>().constant()) {
    OperandList simpler{2};
    if (!operand.as<Expr>().as_symbol())
      operand.as<Expr>().for_each_symbol([&](ValueId id) { simpler.emplace_back(id); });
    return simpler;
  }
  return {};
}

void simplify(Operand& operand, Choices& choices) {
  if (auto* list = std::get_if<OperandList>(&operand)) {
    for (Operand& item : *list) simplify(item, choices);
    if (list->size() > 1 && list->front().is<ValueId>()) drop_chosen(*list, choices);
  }
  for (const Operand& simpler : simpler_than(operand))
    if (choices.take_next()) operand = simpler;
}

}  // namespace

void drop_calls(Case& candidate, Choices& choices) { drop_chosen(candidate.calls, choices); }

void drop_outputs(Case& candidate, Choices& choices) { drop_chosen(candidate.graph.body.outputs, choices); }

void drop_options(Case& candidate, Choices& choices) {
  drop_chosen(candidate.options, choices);
  for (const ValueId input : candidate.graph.differentiated())
    if (choices.take_next()) candidate.graph[input].requires_grad = false;
  if (!candidate.grad_enabled && choices.take_next()) candidate.grad_enabled = true;
}

void cut(Case& candidate, const std::vector<bool>& cut) {
  if (std::ranges::count(cut, true) == 0) return;
  record_results(candidate, cut);
  Graph& graph = candidate.graph;
  const bool differentiable = !graph.differentiated().empty();
  std::vector<Node> kept;
  std::vector<bool> read_by_cut(graph.values.size());
  std::vector<bool> still_read(graph.values.size());
  for (size_t i = 0; i < cut.size(); ++i) {
    Node& node = graph.body.nodes[i];
    for_each_use(node, [&](ValueId id) { (cut[i] ? read_by_cut : still_read)[index_of(id)] = true; });
    if (!cut[i]) {
      kept.push_back(std::move(node));
      continue;
    }
    graph.sizes.insert(graph.sizes.end(), node.sizes.begin(), node.sizes.end());
    for (const ValueId id : node.results) {
      graph.body.inputs.push_back(id);
      graph[id].storage = id;
      graph[id].requires_grad = differentiable && graph[id].type.is_tensor && is_float(graph[id].type.dtype);
      std::erase(graph.body.outputs, id);
    }
  }
  for (const ValueId id : graph.body.outputs) still_read[index_of(id)] = true;
  const auto lost_a_reader = [&](ValueId id) -> bool { return read_by_cut[index_of(id)]; };
  for (const Node& node : kept)
    for (const ValueId id : node.results)
      if ((lost_a_reader(id) || std::ranges::any_of(node.sizes, lost_a_reader)) && !still_read[index_of(id)])
        graph.body.outputs.push_back(id);
  graph.body.nodes = std::move(kept);
}

void cut_nodes(Case& candidate, Choices& choices) {
  std::vector<bool> chosen(candidate.graph.body.nodes.size());
  for (auto&& is_chosen : chosen) is_chosen = choices.take_next();
  cut(candidate, chosen);
}

void bypass_nodes(Case& candidate, Choices& choices) {
  Graph& graph = candidate.graph;
  for (const Node& node : graph.body.nodes) {
    if (node.results.empty() || !node.regions.empty() || !graph[node.results[0]].type.is_tensor) continue;
    std::vector<ValueId> operands;
    for_each_use(node, [&](ValueId id) {
      if (graph[id].type.is_tensor) operands.push_back(id);
    });
    for (const ValueId operand : operands)
      if (choices.take_next()) replace_uses(graph, node.results[0], operand);
  }
}

void simplify_ops(Case& candidate, Choices& choices) {
  const Graph& graph = candidate.graph;
  for (Node& node : candidate.graph.body.nodes) {
    if (node.op->name == plainest_op || !node.regions.empty() || !node.out.empty()) continue;
    std::optional<ValueId> source;
    for_each_use(node, [&](ValueId id) {
      if (!source && graph[id].type.is_tensor) source = id;
    });
    if (!source || !choices.take_next()) continue;
    Node plain = make_node(plainest_op, {*source, 1});
    plain.spelling = Spelling::symbol;
    plain.in_place = node.in_place;
    plain.results = std::move(node.results);
    node = std::move(plain);
  }
}

void inline_branches(Case& candidate, Choices& choices) {
  Graph& graph = candidate.graph;
  std::vector<std::pair<ValueId, ValueId>> yielded;
  std::vector<Node> nodes;
  for (Node& node : graph.body.nodes) {
    Region* chosen = nullptr;
    for (Region& region : node.regions)
      if (region.inputs.empty() && choices.take_next()) chosen = &region;
    if (chosen == nullptr) {
      nodes.push_back(std::move(node));
      continue;
    }
    for (size_t i = 0; i < node.results.size(); ++i) yielded.emplace_back(node.results[i], chosen->outputs[i]);
    std::ranges::move(chosen->nodes, std::back_inserter(nodes));
  }
  graph.body.nodes = std::move(nodes);
  for (auto pair = yielded.rbegin(); pair != yielded.rend(); ++pair) replace_uses(graph, pair->first, pair->second);
}

void simplify_operands(Case& candidate, Choices& choices) {
  for_each_node(candidate.graph.body, [&](Node& node) {
    for (size_t i = 0; i < node.operands.size(); ++i) {
      simplify(node.operands[i], choices);
      const std::optional<Operand> fallback = node.opaque || node.onnx ? std::nullopt : node.op->params[i].fallback;
      if (fallback && node.operands[i] != *fallback && choices.take_next()) node.operands[i] = *fallback;
    }
  });
}

void state_to_inputs(Case& candidate, Choices& choices) {
  Graph& graph = candidate.graph;
  for (size_t i = graph.state.size(); i-- > 0;) {
    if (!choices.take_next()) continue;
    graph.body.inputs.push_back(graph.state[i]);
    for (Call& call : candidate.calls) call.push_back(candidate.state[i]);
    graph.state.erase(graph.state.begin() + static_cast<int64_t>(i));
    candidate.state.erase(candidate.state.begin() + static_cast<int64_t>(i));
  }
}

}  // namespace shapefuzz::minimizer
