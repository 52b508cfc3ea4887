#include "driver/learning.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/infer.h"
#include "ir/text/text.h"

namespace shapefuzz::driver {
namespace {

using corpus::Tally;
using targets::Verdict;

/// What it takes for something to be avoided.
struct Evidence {
  int64_t times;
  double share;

  bool is_met_by(const Tally& tally) const {
    return tally.bad >= times && static_cast<double>(tally.bad) >= share * static_cast<double>(tally.tried);
  }
};

/// Recognizing a known failure costs as much as several cases, so a trigger need not be right most of the time.
constexpr Evidence of_a_bug{2, 0.25};
constexpr Evidence of_a_missing_kernel{2, 0.9};
constexpr Evidence of_a_missing_op{4, 1};

/// The first `count` nodes, with every result as an output.
Case prefix(Case test, size_t count) {
  Region& body = test.graph.body;
  body.nodes.resize(count);
  body.outputs.clear();
  for (const Node& node : body.nodes)
    for (const ValueId id : node.results)
      if (test.graph[id].type.is_tensor) body.outputs.push_back(id);
  test.calls.resize(1);
  return test;
}

}  // namespace

std::optional<size_t> refused_node(const Case& test, const targets::Outcome& refusal, targets::Checker& checker) {
  // An error in Python names its line, and a query there may cost a compile.
  if (checker.target().source({})) return refusal.node;
  const auto is_refused = [&](size_t count) {
    return checker.check(prefix(test, count)).verdict == Verdict::unsupported;
  };
  size_t taken = 0;
  size_t refused = test.graph.body.nodes.size();
  if (!is_refused(refused)) return std::nullopt;
  while (refused - taken > 1) {
    const size_t middle = (taken + refused) / 2;
    (is_refused(middle) ? refused : taken) = middle;
  }
  return taken == 0 && is_refused(0) ? std::nullopt : std::optional(taken);
}

void learn(corpus::Lessons& lessons, const Case& test, const targets::Outcome& outcome) {
  const std::vector<Node>& nodes = test.graph.body.nodes;
  const bool refused = outcome.verdict == Verdict::unsupported;
  const size_t tried = !refused ? nodes.size() : outcome.node ? *outcome.node + 1 : 0;
  for (size_t i = 0; i < tried; ++i) {
    Tally& tally = lessons.support[nodes[i].name()][std::string(name_of(nodes[i].compute_dtype))];
    ++tally.tried;
    tally.bad += static_cast<int>(refused && i + 1 == tried);
  }
  if (refused) return;

  std::set<std::string> ops;
  for_each_node(test.graph.body, [&](const Node& node) { ops.insert(node.name()); });
  for (auto& [file, watch] : lessons.watches) {
    const auto is_present = [&](const fuzz::Step& step) { return ops.contains(step.op); };
    if (!std::ranges::all_of(watch.trigger.steps, is_present) || !fuzz::pulls(test, watch.trigger)) continue;
    ++watch.tally.tried;
    watch.tally.bad += static_cast<int>(name_of(outcome.verdict) == watch.verdict);
  }
}

void watch_findings(corpus::Lessons& lessons, const corpus::Store& store, std::string_view target) {
  for (const auto& [id, finding] : store.findings()) {
    if (finding.target != target || finding.status != corpus::Finding::Status::confirmed || !finding.fully_reduced)
      continue;
    std::error_code removed;
    for (const auto& entry : std::filesystem::directory_iterator(store.folder_of(finding), removed)) {
      const std::filesystem::path& file = entry.path();
      const std::string key = std::filesystem::path(id) / file.filename();
      const bool is_reduced = file.stem() == "case" || file.stem().string().starts_with("form");
      if (!is_reduced || file.extension() != ".sf" || lessons.watches.contains(key)) continue;
      try {
        lessons.watches[key] = {fuzz::trigger_of(load_case(file)), std::string(name_of(finding.verdict))};
      } catch (const InvalidProgram&) {  // NOLINT(bugprone-empty-catch): a case that a user has edited is let be
      }
    }
  }
}

std::vector<fuzz::Trigger> worth_avoiding(const corpus::Lessons& lessons) {
  std::vector<fuzz::Trigger> avoided;
  for (const auto& [op, by_dtype] : lessons.support) {
    Tally total;
    DTypeSet missing;
    for (const auto& [name, tally] : by_dtype) {
      total = {total.tried + tally.tried, total.bad + tally.bad};
      if (const std::optional<DType> dtype = dtype_named(name); dtype && of_a_missing_kernel.is_met_by(tally))
        missing.add(*dtype);
    }
    if (of_a_missing_op.is_met_by(total)) missing = dtypes::all;
    if (!missing.empty()) avoided.push_back({.steps = {{op, missing}}});
  }
  for (const auto& [file, watch] : lessons.watches)
    if (of_a_bug.is_met_by(watch.tally)) avoided.push_back(watch.trigger);
  return avoided;
}

}  // namespace shapefuzz::driver
