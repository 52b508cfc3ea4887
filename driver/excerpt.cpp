#include "driver/excerpt.h"

#include <algorithm>

#include "ir/edit.h"
#include "ir/error.h"
#include "ir/infer.h"
#include "ir/text/text.h"
#include "reference/estimate.h"

namespace shapefuzz::driver {
namespace {

/// Two overlap everywhere, so whatever is no longer than half of one lies wholly in some window.
struct Window {
  std::set<size_t> nodes;
  std::set<ValueId> recorded{};  ///< The results of other nodes that it reads.
  std::vector<size_t> middle{};  ///< The nodes that it has with all their neighbors.
};

/// For each value, what each call gave it.
using Recording = std::map<ValueId, std::vector<Datum>>;

class Excerpts {
 public:
  explicit Excerpts(const Case& test) : test_(&test), graph_(&test.graph), nodes_(test.graph.body.nodes) {
    for (size_t node = 0; node < nodes_.size(); ++node)
      for (const std::vector<ValueId>* defined : {&nodes_[node].results, &nodes_[node].sizes})
        for (const ValueId id : *defined) producers_[id] = node;
  }

  std::vector<Window> windows(size_t length) const {
    std::vector<Window> all;
    const size_t quarter = std::max<size_t>(length / 4, 1);
    for (size_t first = 0; first < nodes_.size(); first += 2 * quarter) {
      Window& window = all.emplace_back();
      const size_t end = std::min(first + (3 * quarter), nodes_.size());
      for (size_t node = first - std::min(first, quarter); node < end; ++node) window.nodes.insert(node);
      for (size_t node = first; node < std::min(first + (2 * quarter), end); ++node) window.middle.push_back(node);
      // Backward, so that the nodes which join on the way are visited too.
      for (size_t node = end; node-- > 0;)
        if (window.nodes.contains(node)) for_each_use(nodes_[node], [&](ValueId id) { supply(window, id); });
    }
    return all;
  }

  /// The op with those that feed it, and the same with its types.
  std::array<std::string, 2> kinds_of(size_t place) const {
    const Node& node = nodes_[place];
    std::string ops = node.name();
    std::string types;
    for_each_use(node, [&](ValueId id) {
      if (producers_.contains(id)) ops += " " + nodes_[producers_.at(id)].name();
      types += " " + print_type(*graph_, (*graph_)[id].type);
    });
    return {ops, ops + types};
  }

  /// Throws InvalidProgram if the whole does not run.
  Recording record(const std::vector<Window>& windows, targets::Checker& checker) const {
    Recording recording;
    for (const Window& window : windows)
      for (const ValueId id : window.recorded) recording[id];
    Case forward = *test_;
    for (Value& value : forward.graph.values) value.requires_grad = false;
    forward.graph.body.outputs.clear();
    for (const auto& entry : recording) forward.graph.body.outputs.push_back(entry.first);
    const targets::Transcript transcript = checker.run_baseline(forward);
    if (transcript.failure) throw InvalidProgram(transcript.failure->message);
    for (const targets::Reply& reply : transcript.replies) {
      if (reply.values.size() < recording.size()) invalid("an op gives too few results");
      auto value = reply.values.begin();
      for (auto& entry : recording) entry.second.push_back((value++)->value);
    }
    return recording;
  }

  /// Throws InvalidProgram if the window cannot stand alone.
  Case cut_out(const Window& window, const Recording& recording) const {
    Case excerpt = *test_;
    Graph& graph = excerpt.graph;
    const std::vector<bool> written = written_storages(graph);
    const std::vector<bool> learning = reference::dependents(graph, graph.differentiated());
    for (const ValueId id : window.recorded) {
      Value& value = graph[id];
      value.requires_grad = learning[index_of(id)] && is_float(value.type.dtype) && !written[index_of(value.storage)];
      value.storage = id;
      value.contiguous = true;
      graph.body.inputs.push_back(id);
      for (size_t call = 0; call < excerpt.calls.size(); ++call) excerpt.calls[call].push_back(recording.at(id)[call]);
    }

    std::set<ValueId> read_outside(graph.body.outputs.begin(), graph.body.outputs.end());
    graph.body.outputs.clear();
    graph.body.nodes.clear();
    for (size_t place = nodes_.size(); place-- > 0;) {
      const Node& node = nodes_[place];
      if (!window.nodes.contains(place)) {
        for_each_use(node, [&](ValueId id) { read_outside.insert(id); });
        graph.sizes.insert(graph.sizes.end(), node.sizes.begin(), node.sizes.end());
        continue;
      }
      graph.body.nodes.push_back(node);
      for (const ValueId id : node.results)
        if (read_outside.contains(id) && graph[id].type.is_tensor) graph.body.outputs.push_back(id);
    }
    std::ranges::reverse(graph.body.nodes);
    std::ranges::reverse(graph.body.outputs);
    remove_unused_inputs(excerpt);
    verify(graph);
    rename_values(graph);
    return excerpt;
  }

 private:
  /// A recorded value has lost its strides, what is known of its elements and that it is a constant, so the nodes that
  /// give such values join the window instead.
  void supply(Window& window, ValueId id) const {
    if (!producers_.contains(id) || window.nodes.contains(producers_.at(id))) return;
    const Node& producer = nodes_[producers_.at(id)];
    bool reads_tensors = false;
    for_each_use(producer, [&](ValueId used) { reads_tensors |= (*graph_)[used].type.is_tensor; });
    const auto is_special = [&](ValueId result) {
      return !(*graph_)[result].type.is_tensor || (*graph_)[result].elements;
    };
    if (!reads_tensors || producer.aliasing != Aliasing::fresh || std::ranges::any_of(producer.results, is_special))
      window.nodes.insert(producers_.at(id));
    else
      window.recorded.insert(producer.results.begin(), producer.results.end());
  }

  const Case* test_;
  const Graph* graph_;
  std::span<const Node> nodes_;
  std::map<ValueId, size_t> producers_;
};

}  // namespace

std::optional<minimizer::Minimized> failing_excerpt(const Case& test, size_t length, const targets::Outcome& failure,
                                                    targets::Checker& checker, int& queries) {
  const Excerpts excerpts(test);
  std::vector<Window> windows = excerpts.windows(length);
  Recording recording;
  try {
    recording = excerpts.record(windows, checker);
  } catch (const InvalidProgram&) {
    return std::nullopt;
  }

  std::vector<std::array<std::string, 2>> kinds(test.graph.body.nodes.size());
  for (size_t node = 0; node < kinds.size(); ++node) kinds[node] = excerpts.kinds_of(node);
  std::set<std::string> passed;
  const auto novelty = [&](const Window& window) {
    std::array<int, 2> counts{};
    for (const size_t node : window.middle)
      for (size_t i = 0; i < counts.size(); ++i) counts.at(i) += passed.contains(kinds[node].at(i)) ? 0 : 1;
    return counts;
  };
  // It differs from the baseline, but the reference allows that: perhaps a tie, perhaps bounds that are too wide.
  std::optional<minimizer::Minimized> doubtful;
  while (!windows.empty()) {
    const auto next = std::ranges::max_element(windows, {}, novelty);
    try {
      Case excerpt = excerpts.cut_out(*next, recording);
      targets::Outcome outcome = checker.check_cheaply(excerpt);
      ++queries;
      if (outcome.verdict == targets::Verdict::wrong && outcome.fails_like(failure)) {
        if (!doubtful) doubtful = minimizer::Minimized{excerpt, outcome};
        outcome = checker.check(excerpt);
        ++queries;
      }
      if (outcome.fails_like(failure)) return minimizer::Minimized{std::move(excerpt), std::move(outcome)};
    } catch (const InvalidProgram&) {  // NOLINT(bugprone-empty-catch): its neighbors cover its nodes
    }
    for (const size_t node : next->middle) passed.insert(kinds[node].begin(), kinds[node].end());
    windows.erase(next);
  }
  return doubtful;
}

}  // namespace shapefuzz::driver
