#include "minimizer/dataflow.h"

#include <algorithm>
#include <numeric>
#include <queue>

#include "ir/edit.h"

namespace shapefuzz::minimizer {

Dataflow::Dataflow(const Graph& graph)
    : graph_(&graph),
      operands_(graph.body.nodes.size()),
      producers_(graph.values.size()),
      readers_(graph.values.size()) {
  std::vector<bool> top_level(graph.values.size());
  for (const std::vector<ValueId>& given : {graph.sizes, graph.inputs_and_state()})
    for (const ValueId id : given) top_level[index_of(id)] = true;
  for (size_t position = 0; position < graph.body.nodes.size(); ++position) {
    const Node& node = graph.body.nodes[position];
    for_each_dependency(graph, node, [&](ValueId id) {
      Nodes& readers = readers_[index_of(id)];
      if (!top_level[index_of(id)] || (!readers.empty() && readers.back() == position)) return;
      readers.push_back(position);
      operands_[position].push_back(id);
    });
    for (const std::vector<ValueId>* defined : {&node.results, &node.sizes}) {
      for (const ValueId id : *defined) {
        producers_[index_of(id)] = position;
        top_level[index_of(id)] = true;
      }
    }
    if (writes_anywhere(node)) writers_.push_back(position);
  }
}

Nodes Dataflow::all() const {
  Nodes nodes(operands_.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  return nodes;
}

Nodes Dataflow::upstream(ValueId id) const {
  std::vector<bool> reached(operands_.size());
  const auto reach = [&](ValueId value) {
    if (const std::optional<size_t> node = producer(value)) reached[*node] = true;
  };
  reach(id);
  for (const size_t node : writers_) reached[node] = true;
  for (size_t node = reached.size(); node-- > 0;)
    if (reached[node]) std::ranges::for_each(operands_[node], reach);
  Nodes nodes = all();
  std::erase_if(nodes, [&](size_t node) { return !reached[node]; });
  return nodes;
}

Nodes Dataflow::nearest_first(const Nodes& pool, const Nodes& seeds) const {
  constexpr int to_producer = 2;
  constexpr int to_consumer = 3;
  constexpr int to_sibling = to_producer + to_consumer;
  std::vector<bool> waiting(operands_.size());
  for (const size_t node : pool) waiting[node] = true;
  // By negated distance, so the nearest is on top, and among equals the latest.
  std::priority_queue<std::pair<int, size_t>> queue;
  constexpr size_t max_siblings = 6;  // A shared weight or size does not make its readers neighbors.
  const auto spread = [&](size_t node, int closeness) {
    for (const ValueId id : operands_[node]) {
      if (producer(id)) queue.emplace(closeness - to_producer, *producer(id));
      if (readers(id).size() > max_siblings) continue;
      for (const size_t sibling : readers(id)) queue.emplace(closeness - to_sibling, sibling);
    }
    for (const std::vector<ValueId>* defined : {&graph_->body.nodes[node].results, &graph_->body.nodes[node].sizes})
      for (const ValueId id : *defined)
        for (const size_t consumer : readers(id)) queue.emplace(closeness - to_consumer, consumer);
  };
  for (const size_t seed : seeds) {
    queue.emplace(0, seed);
    spread(seed, 0);
  }
  Nodes order;
  while (!queue.empty()) {
    const auto [closeness, node] = queue.top();
    queue.pop();
    if (!waiting[node]) continue;
    waiting[node] = false;
    order.push_back(node);
    spread(node, closeness);
  }
  std::ranges::copy_if(pool, std::back_inserter(order), [&](size_t node) -> bool { return waiting[node]; });
  return order;
}

size_t Dataflow::waist() const {
  const size_t count = operands_.size();
  std::vector<int> crossing(count + 1);
  for (size_t value = 0; value < producers_.size(); ++value) {
    if (!producers_[value] || readers_[value].empty()) continue;
    ++crossing[*producers_[value] + 1];
    --crossing[readers_[value].back() + 1];
  }
  std::partial_sum(crossing.begin(), crossing.end(), crossing.begin());
  size_t best = count / 2;
  for (size_t distance = 1; distance <= count / 16; ++distance)
    for (const size_t position : {(count / 2) - distance, (count / 2) + distance})
      if (crossing[position] < crossing[best]) best = position;
  return best;
}

}  // namespace shapefuzz::minimizer
