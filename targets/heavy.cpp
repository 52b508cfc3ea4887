#include "targets/heavy.h"

#include <algorithm>

namespace shapefuzz::targets {
namespace {

/// Of the inputs, the state and the results that have memory of their own. A size that depends on data counts as 0.
double elements_in_call(const Case& test, size_t call) {
  const Graph& graph = test.graph;
  const std::vector<int64_t> symbols = bind_symbols(graph, test.arguments(call));
  double total = 0;
  const auto add = [&](ValueId id) {
    double count = graph[id].storage == id ? 1 : 0;
    for (const Expr& dim : graph[id].type.dims) {
      bool bound = true;
      dim.for_each_symbol([&](ValueId size) { bound &= symbols[index_of(size)] != 0; });
      count *= bound ? static_cast<double>(dim.evaluate(symbols)) : 0;
    }
    total += count;
  };
  std::ranges::for_each(graph.inputs_and_state(), add);
  for_each_node(graph.body, [&](const Node& node) { std::ranges::for_each(node.results, add); });
  return total;
}

bool exceeds(const Case& test, double max_elements) {
  const double passes = test.graph.differentiated().empty() ? 1 : 2;
  for (size_t call = 0; call < test.calls.size(); ++call)
    if (passes * elements_in_call(test, call) > max_elements) return true;
  return false;
}

}  // namespace

bool is_heavy(const Case& test) { return exceeds(test, 1 << 24); }

bool is_large(const Case& test) { return exceeds(test, 1 << 14); }

void forget_state(Transcript& transcript, size_t count) {
  for (Reply& reply : transcript.replies)
    for (reference::Observation& value : std::span(reply.values).last(std::min(count, reply.values.size())))
      if (auto* tensor = std::get_if<HostTensor>(&value.value))
        *tensor = HostTensor::zeros(tensor->dtype, Layout::row_major({0}));
}

}  // namespace shapefuzz::targets
