#include "minimizer/explain/trigger.h"

#include <algorithm>

#include "ir/op.h"

namespace shapefuzz::minimizer {
namespace {

using Marks = Survey::Marks;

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

}  // namespace

void Marks::add(const Marks& more) {
  ops.insert(more.ops.begin(), more.ops.end());
  traits.insert(more.traits.begin(), more.traits.end());
  dtypes.insert(more.dtypes.begin(), more.dtypes.end());
}

Survey::Survey(const Case& test) : test_(&test), of_case_{{}, traits_of_case(test), {}} {
  for (const Node& node : test.graph.body.nodes) of_nodes_.push_back(written_marks(test.graph, node));
}

/// Adds what shows only while the case runs.
void Survey::run_once() {
  if (std::exchange(has_run_, true)) return;
  const Graph& graph = test_->graph;
  const auto inspect = [&](size_t /*call*/, size_t position, const reference::Frame& frame) {
    const Node& node = graph.body.nodes[position];
    if (!node.regions.empty()) return;
    std::set<Trait>& traits = of_nodes_[position].traits;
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
    reference::replay(*test_, inspect);
  } catch (const reference::Undecidable&) {  // NOLINT(bugprone-empty-catch): what was seen until then counts
  } catch (const Unsupported&) {             // NOLINT(bugprone-empty-catch)
  }
}

Marks Survey::of_all_nodes() {
  run_once();
  Marks all = of_case_;
  for (const Marks& marks : of_nodes_) all.add(marks);
  return all;
}

std::vector<bool> Survey::sites_of(const Trigger& trigger) {
  const auto is_named = [&](const std::string& op) { return trigger.ops.contains(op); };
  const auto is_present = [&](const std::string& op) {
    return std::ranges::any_of(of_nodes_, [&](const Marks& marks) { return marks.ops.contains(op); });
  };
  if (!std::ranges::includes(test_->options, trigger.options) || !std::ranges::all_of(trigger.ops, is_present))
    return {};
  run_once();
  const auto suffice = [&](Marks marks) {
    marks.add(of_case_);
    return std::ranges::includes(marks.traits, trigger.traits) && std::ranges::includes(marks.dtypes, trigger.dtypes);
  };
  std::vector<bool> sites;
  Marks together;
  for (const Marks& marks : of_nodes_) {
    sites.push_back(std::ranges::any_of(marks.ops, is_named) && (trigger.ops.size() > 1 || suffice(marks)));
    if (sites.back()) together.add(marks);
  }
  return !together.ops.empty() && suffice(together) ? sites : std::vector<bool>();
}

std::string plain_name(const Node& node) { return node.onnx || node.opaque ? node.name() : std::string(node.op->name); }

Trigger Trigger::of(const Case& reduced, const targets::Outcome& outcome) {
  const Graph& graph = reduced.graph;
  const Marks all = Survey(reduced).of_all_nodes();
  Trigger trigger{all.ops, all.traits, {}, reduced.options, outcome.signature};
  for (const ValueId input : graph.inputs_and_state())
    if (const Type& type = graph[input].type; type.is_tensor && type.dtype != DType::f32 && type.dtype != DType::i64)
      trigger.dtypes.insert(type.dtype);
  return trigger;
}

}  // namespace shapefuzz::minimizer
