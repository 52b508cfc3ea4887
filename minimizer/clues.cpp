#include "minimizer/clues.h"

#include <algorithm>

#include "ir/onnx/node.h"
#include "ir/op.h"

namespace shapefuzz::minimizer {
namespace {

/// As errors spell it: `cumsum` for `aten.cumsum.default`, `Clip` for `onnx.Clip`.
std::string_view bare_name(const Node& node) {
  if (node.onnx) return node.onnx->op_type;
  if (!node.opaque) return node.op->name;
  const std::string_view name = std::string_view(node.opaque->name).substr(node.opaque->name.find('.') + 1);
  return name.substr(0, name.find('.'));
}

/// The rest of each line of `text` that holds `lead`, from the last such line up.
std::vector<std::string_view> after_each(std::string_view lead, std::string_view text) {
  std::vector<std::string_view> found;
  for (size_t at = 0; (at = text.rfind(lead)) != std::string_view::npos; text = text.substr(0, at)) {
    const std::string_view rest = text.substr(at + lead.size());
    found.push_back(rest.substr(0, rest.find('\n')));
  }
  return found;
}

/// As a word, or as a part of a name: `fold_cumsum`, `FuseReluClip`.
bool mentions(std::string_view text, std::string_view name) {
  if (name == "to") return false;  // It is in too many sentences and names.
  const auto is_lower = [&](size_t i) { return i < text.size() && text[i] >= 'a' && text[i] <= 'z'; };
  for (size_t at = 0; (at = text.find(name, at)) != std::string_view::npos; ++at)
    if (!(is_lower(at) && is_lower(at - 1)) && !is_lower(at + name.size())) return true;
  return false;
}

}  // namespace

Nodes accused_nodes(const Graph& graph, const targets::Outcome& outcome) {
  if (outcome.node && *outcome.node < graph.body.nodes.size()) return {*outcome.node};
  if (outcome.verdict != targets::Verdict::crash) return {};
  // From the most telling: Inductor's note on the op that it was lowering, the error, and the traceback's functions.
  std::vector<std::string_view> places = after_each("target: aten.", outcome.detail);
  places.insert(places.end(), {outcome.message, outcome.signature});
  std::ranges::copy(after_each(", in ", outcome.detail), std::back_inserter(places));
  for (const std::string_view place : places) {
    Nodes named;
    for (size_t node = 0; node < graph.body.nodes.size(); ++node)
      if (graph.body.nodes[node].regions.empty() && mentions(place, bare_name(graph.body.nodes[node])))
        named.push_back(node);
    if (!named.empty()) return named;
  }
  return {};
}

std::optional<ValueId> wrong_output(const Graph& graph, const targets::Outcome& outcome) {
  if (!outcome.mismatch || outcome.mismatch->index >= graph.body.outputs.size()) return std::nullopt;
  if (outcome.mismatch->kind == reference::Mismatch::Kind::count) return std::nullopt;
  return graph.body.outputs[outcome.mismatch->index];
}

Lineage::Lineage(const Graph& graph, const targets::Outcome& outcome) {
  in_gradient_ =
      outcome.mismatch && outcome.mismatch->index - graph.body.outputs.size() < graph.differentiated().size();
  const std::optional<ValueId> output = wrong_output(graph, outcome);
  if (!output) return;
  strangers_.resize(graph.values.size());
  const auto mark = [&](const Nodes& nodes, bool stranger) {
    for (const size_t node : nodes)
      for (const ValueId id : graph.body.nodes[node].results) strangers_[index_of(id)] = stranger;
  };
  const Dataflow flow(graph);
  mark(flow.all(), true);
  mark(flow.upstream(*output), false);
}

std::vector<bool> Lineage::witnesses(const Graph& edited) const {
  std::vector<bool> all;
  for (const ValueId id : edited.body.outputs)
    all.push_back(index_of(id) >= strangers_.size() || !strangers_[index_of(id)]);
  all.insert(all.end(), edited.differentiated().size(), in_gradient_);
  all.insert(all.end(), edited.inputs_and_state().size(), true);
  return all;
}

}  // namespace shapefuzz::minimizer
