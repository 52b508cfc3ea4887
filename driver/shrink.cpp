#include "driver/shrink.h"

#include "ir/error.h"
#include "targets/heavy.h"

namespace shapefuzz::driver {
namespace {

using targets::Checker;
using targets::Outcome;

using Check = Outcome (Checker::*)(const Case&);

/// A quicker way to check candidates that can see this failure, though it may also see one where there is none.
Check shortcut_for(const Outcome& failure, const Checker& checker) {
  if (failure.verdict == targets::Verdict::hang) return &Checker::check_impatiently;
  const bool needs_reference =
      failure.baseline_fails || (failure.mismatch && failure.method != targets::Method::baseline);
  return needs_reference || checker.loose_bounds() == targets::LooseBounds::keep ? nullptr : &Checker::check_cheaply;
}

minimizer::Minimized search(const Case& test, const Outcome& outcome, Checker& checker, minimizer::Settings settings,
                            targets::Clock::time_point deadline, Check check) {
  const auto ask = [=](Checker& asked, const Case& candidate) {
    if (targets::Clock::now() > deadline) throw targets::Interrupted();
    return check != nullptr ? (asked.*check)(candidate) : asked.check(candidate);
  };
  settings.baseline = baseline_of(checker);
  settings.start_helper = [&](const std::stop_token& stop) -> minimizer::Oracle {
    const auto own = std::make_shared<Checker>(checker.target(), stop, checker.loose_bounds());
    own->check({});  // Starts its worker.
    return [ask, own](const Case& candidate) { return ask(*own, candidate); };
  };
  return minimizer::minimize(test, outcome, [&](const Case& candidate) { return ask(checker, candidate); }, settings);
}

}  // namespace

minimizer::Settings campaign_effort(const targets::Target& target) {
  constexpr int polish_queries = 5;
  return {.polish_queries = target.compiles_source() ? std::optional(polish_queries) : std::nullopt};
}

minimizer::Baseline baseline_of(Checker& checker) {
  return [&checker](const Case& test) {
    if (!checker.target().has_baseline() && !checker.target().source({})) throw Unsupported("there is no baseline");
    const targets::Transcript transcript = checker.run_baseline(test);
    if (transcript.failure) throw InvalidProgram(transcript.failure->message);
    const std::vector<reference::Observation>& values = transcript.replies.front().values;
    if (values.size() != test.graph.observed().size()) invalid("an op gives too few or too many results");
    std::vector<Datum> outputs;
    for (size_t i = 0; i < test.graph.body.outputs.size(); ++i) outputs.push_back(values[i].value);
    return outputs;
  };
}

Outcome first_check(const Case& test, Checker& checker) {
  if (checker.target().has_baseline() && targets::is_large(test) && !targets::is_heavy(test))
    if (Outcome outcome = checker.check_cheaply(test); outcome.failed()) return outcome;
  return checker.check(test);
}

minimizer::Minimized shrink(const Case& test, const Outcome& outcome, Checker& checker, minimizer::Settings settings,
                            targets::Clock::time_point deadline) {
  const Check shortcut = shortcut_for(outcome, checker);
  minimizer::Minimized reduced = search(test, outcome, checker, settings, deadline, shortcut);
  const bool is_sure = outcome.verdict != targets::Verdict::hang &&
                       (!outcome.mismatch || !targets::is_large(reduced.test) || targets::is_heavy(reduced.test));
  if (shortcut == nullptr || is_sure) return reduced;

  // The shortcut may have taken a slow case for one that hangs, or rounding for a wrong result.
  try {
    if (Outcome checked = checker.check(reduced.test); checked.fails_like(outcome)) {
      reduced.outcome = std::move(checked);
      ++reduced.queries;
      ++reduced.repeats;
      return reduced;
    }
    const Outcome original = outcome.mismatch ? checker.check(test) : outcome;
    if (!original.failed()) return {test, original, reduced.queries, false};
    return search(test, original, checker, std::move(settings), deadline, nullptr);
  } catch (const targets::Interrupted&) {
    return outcome.mismatch ? reduced : minimizer::Minimized{test, outcome, reduced.queries, false};
  }
}

}  // namespace shapefuzz::driver
