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

/// The identifiers in `text` that directly follow `lead`.
std::set<std::string_view> words_after(std::string_view lead, std::string_view text) {
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::set<std::string_view> words;
  for (const char* start = text.begin(); (start = std::find_if(start, text.end(), in_word)) != text.end();) {
    const char* end = std::find_if_not(start, text.end(), in_word);
    if (std::string_view(text.begin(), start).ends_with(lead)) words.emplace(start, end);
    start = end;
  }
  return words;
}

}  // namespace

Nodes accused_nodes(const Graph& graph, const targets::Outcome& outcome) {
  if (outcome.node && *outcome.node < graph.body.nodes.size()) return {*outcome.node};
  if (outcome.verdict != targets::Verdict::crash) return {};
  // From the most telling: Inductor's note on the op that it was lowering, the error itself, the traceback's functions.
  for (const auto& [lead, text] : {std::pair{"target: aten.", &outcome.detail},
                                   {"", &outcome.message},
                                   {"", &outcome.signature},
                                   {", in ", &outcome.detail}}) {
    const std::set<std::string_view> words = words_after(lead, *text);
    Nodes named;
    for (size_t node = 0; node < graph.body.nodes.size(); ++node)
      if (graph.body.nodes[node].regions.empty() && words.contains(bare_name(graph.body.nodes[node])))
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
