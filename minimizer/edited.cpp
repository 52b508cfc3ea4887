#include "minimizer/edited.h"

#include <algorithm>

#include "ir/edit.h"
#include "ir/gradient/gradient.h"
#include "ir/infer.h"
#include "ir/text/text.h"
#include "minimizer/arguments.h"
#include "minimizer/opaque.h"
#include "minimizer/rehearsal.h"

namespace shapefuzz::minimizer {

void clean_up(Case& edited, const Case& parent, const Baseline& baseline) {
  if (edited.calls.empty()) invalid("no call is left");
  remove_unused_inputs(edited);
  retype_opaque(edited, parent, baseline);
  verify(edited.graph);
  remove_dead_nodes(edited.graph);
  remove_unused_inputs(edited);
  verify(edited.graph);
}

void require_valid(const Case& test, const Baseline& baseline) {
  try {
    if (rehearse(test, baseline))
      with_gradients(test);
    else
      reference::expect(test, {});
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): a gap in the reference is no fault of the program
  }
}

bool is_differentiable(const Case& test) {
  try {
    if (!test.graph.differentiated().empty()) with_gradients(test);
    return true;
  } catch (const InvalidProgram&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
}

bool check_sizes(const Case& test) {
  const Graph& graph = test.graph;
  const auto unknown = std::ranges::find_if(graph.body.nodes, [&](const Node& node) {
    return !node.sizes.empty() || !node.regions.empty() ||
           std::ranges::any_of(node.results, [&](ValueId id) { return graph[id].type.is_int(); });
  });
  for (const std::vector<int64_t>& symbols : bindings_of(test))
    for (const Node& node : std::span(graph.body.nodes.begin(), unknown))
      for (const Requirement& requirement : node.requirements) requirement.enforce(symbols);
  return unknown == graph.body.nodes.end();
}

Case normalized(Case test) {
  rename_values(test.graph);
  Graph read = parse_case(print_graph(test.graph)).graph;
  read.state.assign(read.body.inputs.end() - std::ssize(test.state), read.body.inputs.end());
  read.body.inputs.resize(test.graph.body.inputs.size());
  for (size_t i = 0; i < read.state.size(); ++i)
    read[read.state[i]].is_parameter = test.graph[test.graph.state[i]].is_parameter;
  std::vector<int> lines;
  for_each_node(test.graph.body, [&](const Node& node) { lines.push_back(node.line); });
  for_each_node(read.body, [line = lines.begin()](Node& node) mutable { node.line = *line++; });
  test.graph = std::move(read);
  return test;
}

std::optional<Case> if_valid(const std::function<std::optional<Case>()>& make) {
  try {
    return make();
  } catch (const InvalidProgram&) {
    return std::nullopt;
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

}  // namespace shapefuzz::minimizer
