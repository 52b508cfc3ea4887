#include "driver/shrink.h"

#include "ir/error.h"

namespace shapefuzz::driver {
namespace {

using targets::Checker;
using targets::Outcome;

minimizer::Minimized search(const Case& test, const Outcome& outcome, Checker& checker, minimizer::Settings settings,
                            targets::Clock::time_point deadline, bool impatient) {
  const auto ask = [=](Checker& asked, const Case& candidate) {
    if (targets::Clock::now() > deadline) throw targets::Interrupted();
    return impatient ? asked.check_impatiently(candidate) : asked.check(candidate);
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

minimizer::Minimized shrink(const Case& test, const Outcome& outcome, Checker& checker, minimizer::Settings settings,
                            targets::Clock::time_point deadline) {
  const bool hangs = outcome.verdict == targets::Verdict::hang;
  minimizer::Minimized reduced = search(test, outcome, checker, settings, deadline, hangs);
  if (!hangs) return reduced;

  // The search gave up on calls early, so it may have taken a slow case for one that hangs.
  try {
    if (Outcome patient = checker.check(reduced.test); patient.fails_like(outcome)) {
      reduced.outcome = std::move(patient);
      ++reduced.queries;
      ++reduced.repeats;
      return reduced;
    }
  } catch (const targets::Interrupted&) {
    return {test, outcome, reduced.queries, false};
  }
  return search(test, outcome, checker, std::move(settings), deadline, false);
}

}  // namespace shapefuzz::driver
