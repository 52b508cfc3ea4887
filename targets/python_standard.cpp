#include "targets/python_standard.h"

#include <algorithm>

#include "ir/error.h"
#include "reference/estimate.h"
#include "targets/python_checker.h"

namespace shapefuzz::targets {
namespace {

using capture::Piece;
using reference::Expectation;

/// A graph without nodes that observes what `reply` holds, under the user's own names.
Graph outline(const Reply& reply) {
  Graph graph;
  for (size_t i = 0; i < reply.values.size(); ++i) {
    const std::string& label = reply.labels.at(i);
    if (label.starts_with("gradient")) continue;
    const std::string name = label.substr(label.find(' ') + 1);
    const auto* tensor = std::get_if<HostTensor>(&reply.values[i].value);
    const ValueId id =
        graph.add_value(tensor != nullptr ? Type::tensor(tensor->dtype, {})
                                          : Type::scalar(std::get<Number>(reply.values[i].value).dtype()),
                        name);
    const bool is_output = label.starts_with("output");
    graph[id].requires_grad = !is_output && std::ranges::count(reply.labels, "gradient " + name) != 0;
    (is_output ? graph.body.outputs : graph.body.inputs).push_back(id);
  }
  return graph;
}

/// Whether a random draw may decide a size or a Python branch, so that not even the shapes are known.
bool is_steered_by_draws(const Piece& piece) {
  const Graph& graph = piece.test.graph;
  const std::vector<bool> random = reference::dependents(graph, piece.draws);
  std::vector<ValueId> steering = piece.escaped;
  for_each_node(graph.body, [&](const Node& node) { std::ranges::copy(node.sizes, std::back_inserter(steering)); });
  return std::ranges::any_of(steering, [&](ValueId id) { return random[index_of(id)]; });
}

}  // namespace

PythonStandard::PythonStandard(Checker& checker, const Transcript& eager) : checker_(&checker), eager_(&eager) {
  for (const Reply& reply : eager.replies) {
    outlines_.push_back(outline(reply));
    expected_.push_back(reference::anything_like(reply.values));
  }
}

void PythonStandard::add_uncaptured(std::string_view reason) {
  bool random = false;
  for (size_t call = 0; call < expected_.size(); ++call) {
    random |= eager_->replies[call].random;
    if (random || !checker_->target().has_baseline())
      expected_[call].undecidable = reason;
    else
      for (size_t i = 0; i < expected_[call].observed.size(); ++i)
        narrow_to_eager(call, i, reference::coarsest_float(outlines_[call]), reason);
  }
}

void PythonStandard::add(const Piece& piece) {
  const Graph& graph = piece.test.graph;
  const size_t end = next_call_ + piece.test.calls.size();
  if (end > expected_.size()) invalid("calls() gives another number of calls each time");
  const bool steered = is_steered_by_draws(piece);
  std::string lost = steered ? "random draws decide its sizes or branches" : piece.loss;
  if (lost.empty()) lost = apply_reference(piece);

  const std::vector<ValueId> opaque_values = reference::opaque_values(graph);
  const std::vector<bool> opaque = reference::observed_dependents(graph, opaque_values);
  const std::vector<bool> random = reference::observed_dependents(graph, piece.draws);
  const DType coarsest = reference::coarsest_float(graph);
  for (; next_call_ < end; ++next_call_) {
    const Reply& reply = eager_->replies[next_call_];
    Expectation& expected = expected_[next_call_];
    const std::string reason = !lost.empty() || opaque_values.empty() ? lost : expected.undecidable;
    if (!reason.empty()) expected = reference::anything_like(reply.values);
    // What one call draws may reach the next through state that the graph takes as given.
    const bool tainted = !reason.empty() && std::any_of(eager_->replies.data(), &reply, std::mem_fn(&Reply::random));
    if (!reason.empty() && (steered || tainted || !checker_->target().has_baseline())) expected.undecidable = reason;
    if (!expected.undecidable.empty() || !checker_->target().has_baseline()) continue;

    for (size_t i = 0; i < reply.labels.size(); ++i) {
      const auto place = piece.places.find(reply.labels[i]);
      if (place == piece.places.end()) {
        if (!reply.random) narrow_to_eager(next_call_, i, coarsest, reason);
      } else if (!random[place->second] && (!reason.empty() || opaque[place->second])) {
        narrow_to_eager(next_call_, i, coarsest, reason.empty() ? opaque_reason : reason);
      }
    }
  }
}

std::string PythonStandard::apply_reference(const Piece& piece) {
  const reference::Profile profile = checker_->target().profile();
  const reference::Meddler forget = reference::forgetting(piece.draws);
  std::vector<Expectation> bounds;
  bool estimated = false;
  try {
    bounds = reference::expect(piece.test, profile, forget);
    estimated = narrow_by_spread(piece.test, profile, bounds, forget);
  } catch (const InvalidProgram& error) {
    return fmt::format("the reference rejects the captured graph: {}", error.what());
  } catch (const Unsupported& refusal) {
    return refusal.what();
  }

  bool agrees = true;
  for (size_t i = 0; i < bounds.size(); ++i) {
    const Reply& reply = eager_->replies[next_call_ + i];
    Expectation& expected = expected_[next_call_ + i];
    expected.undecidable = bounds[i].undecidable;
    if (!expected.undecidable.empty()) continue;
    for (size_t k = 0; k < reply.labels.size(); ++k)
      if (const auto place = piece.places.find(reply.labels[k]); place != piece.places.end())
        expected.observed[k] = bounds[i].observed[place->second];
    reference::Coverage unused;
    agrees &= !reference::compare(outlines_[next_call_ + i], expected, reply.values, unused);
  }
  if (!agrees && !replay_fails(piece.test)) return "the captured graph does not do what the code does";
  if (estimated) methods_.judged_by(Method::spread, loose_bounds_reason);
  return {};
}

/// Eager and the reference differ on the user's code. If they do on the graph too, capture is not the cause.
bool PythonStandard::replay_fails(const Case& test) const {
  if (!can_spell(test)) return false;
  const Outcome replay = checker_->check(test);
  return replay.verdict == Verdict::wrong && (replay.baseline_fails || !checker_->target().has_baseline());
}

void PythonStandard::narrow_to_eager(size_t call, size_t index, DType coarsest, std::string_view reason) {
  narrow_to_baseline(expected_[call].observed[index], eager_->replies[call].values[index], coarsest);
  if (!reason.empty()) methods_.judged_by(Method::baseline, reason);
}

Outcome PythonStandard::judge(const Transcript& transcript) const {
  const auto graph = [&](size_t call) -> const Graph& { return outlines_[call]; };
  Outcome outcome = targets::judge(transcript, {.graph = graph, .expected = expected_, .known_valid = true});
  outcome.judged_by(methods_.method, methods_.method_reason);
  return outcome;
}

}  // namespace shapefuzz::targets
