#include "minimizer/explain/trigger.h"

#include <algorithm>

#include "ir/op.h"

namespace shapefuzz::minimizer {
namespace {

/// What the nodes of a case, or one of them, have to show.
struct Marks {
  std::set<std::string> ops;
  std::set<Trait> traits;
  std::set<DType> dtypes;

  void add(const Marks& more) {
    ops.insert(more.ops.begin(), more.ops.end());
    traits.insert(more.traits.begin(), more.traits.end());
    dtypes.insert(more.dtypes.begin(), more.dtypes.end());
  }
};

std::set<Trait> traits_of_case(const Case& test) {
  std::set<Trait> traits;
  if (test.calls.size() > 1) traits.insert(Trait::several_calls);
  if (!test.graph.differentiated().empty()) traits.insert(Trait::gradient);
  for (const ValueId input : test.graph.inputs_and_state())
    if (test.graph[input].storage != input) traits.insert(Trait::aliased);
  return traits;
}

/// Of `node` and those nested in it.
Marks written_marks(const Graph& graph, const Node& node) {
  Marks marks;
  const auto visit = [&](const Node& inner) {
    marks.ops.insert(plain_name(inner));
    if (inner.may_write()) marks.traits.insert(Trait::writes);
  };
  visit(node);
  for (const Region& region : node.regions) for_each_node(region, visit);
  for_each_use(node, [&](ValueId id) {
    if (graph[id].type.is_tensor) marks.dtypes.insert(graph[id].type.dtype);
  });
  return marks;
}

bool holds_nan_or_infinity(const reference::Tensor& tensor) {
  const auto is_special = [](reference::Element element) {
    return !element.real().is_anything() && !element.real().is_finite();
  };
  return is_float(tensor.dtype) && std::ranges::any_of(tensor.elements(), is_special);
}

/// Adds what shows only while the case runs, to the marks of the nodes that have any.
void add_running_traits(const Case& test, std::vector<Marks>& marks) {
  const Graph& graph = test.graph;
  const auto inspect = [&](size_t /*call*/, size_t position, const reference::Frame& frame) {
    const Node& node = graph.body.nodes[position];
    if (marks[position].ops.empty() || !node.regions.empty()) return;
    std::set<Trait>& traits = marks[position].traits;
    for_each_use(node, [&](ValueId id) {
      if (!graph[id].type.is_tensor) return;
      if (frame[id].layout.count() == 0) traits.insert(Trait::empty);
      if (!frame[id].layout.is_contiguous()) traits.insert(Trait::strided);
      if (holds_nan_or_infinity(frame[id])) traits.insert(Trait::not_finite);
    });
    for (const ValueId id : node.results)
      if (graph[id].type.is_tensor && frame[id].layout.count() == 0) traits.insert(Trait::empty);
  };
  try {
    reference::replay(test, inspect);
  } catch (const reference::Undecidable&) {  // NOLINT(bugprone-empty-catch): what was seen until then counts
  } catch (const Unsupported&) {             // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

std::string plain_name(const Node& node) { return node.onnx || node.opaque ? node.name() : std::string(node.op->name); }

Trigger Trigger::of(const Case& reduced, const targets::Outcome& outcome) {
  const Graph& graph = reduced.graph;
  std::vector<Marks> marks;
  for (const Node& node : graph.body.nodes) marks.push_back(written_marks(graph, node));
  add_running_traits(reduced, marks);
  Marks all{{}, traits_of_case(reduced), {}};
  for (const Marks& of_node : marks) all.add(of_node);

  Trigger trigger{all.ops, all.traits, {}, reduced.options, outcome.signature};
  for (const ValueId input : graph.inputs_and_state())
    if (const Type& type = graph[input].type; type.is_tensor && type.dtype != DType::f32 && type.dtype != DType::i64)
      trigger.dtypes.insert(type.dtype);
  return trigger;
}

std::vector<bool> Trigger::sites_in(const Case& test) const {
  if (ops.empty() || !std::ranges::includes(test.options, options)) return {};
  std::vector<Marks> marks;
  std::set<std::string> present;
  for (const Node& node : test.graph.body.nodes) {
    Marks& own = marks.emplace_back(written_marks(test.graph, node));
    std::erase_if(own.ops, [&](const std::string& op) { return !ops.contains(op); });
    present.insert(own.ops.begin(), own.ops.end());
  }
  if (present != ops) return {};
  add_running_traits(test, marks);

  const auto suffices = [&](const Marks& found) {
    Marks all{{}, traits_of_case(test), {}};
    all.add(found);
    return all.ops == ops && std::ranges::includes(all.traits, traits) && std::ranges::includes(all.dtypes, dtypes);
  };
  std::vector<bool> sites(marks.size());
  Marks together;
  for (size_t i = 0; i < marks.size(); ++i) {
    sites[i] = !marks[i].ops.empty();
    if (sites[i]) together.add(marks[i]);
  }
  return suffices(together) ? sites : std::vector<bool>();
}

}  // namespace shapefuzz::minimizer
