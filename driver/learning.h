// How a campaign finds out what to steer away from: what its target refuses, and what sets off known bugs.
#pragma once

#include "corpus/store.h"
#include "targets/checker.h"

namespace shapefuzz::driver {

/// The first top-level node of a configured case that the target refuses. Nothing if that cannot be told, or if it
/// refuses the case for something else, such as an option.
std::optional<size_t> refused_node(const Case& test, const targets::Outcome& refusal, targets::Checker& checker);

/// Counts a configured case, whose `outcome.node` is the refused one if it is unsupported. Only sums are kept, so the
/// order of the cases does not matter.
void learn(corpus::Lessons& lessons, const Case& test, const targets::Outcome& outcome);

/// Starts to watch the reduced cases of the confirmed findings on `target`.
void watch_findings(corpus::Lessons& lessons, const corpus::Store& store, std::string_view target);

/// A trigger is avoided only once the cases that have it have been seen to fail: a reduced case does not say which of
/// its sizes, values and options matter, and steering away from its ops alone could hide every other bug in them.
std::vector<fuzz::Trigger> worth_avoiding(const corpus::Lessons& lessons);

}  // namespace shapefuzz::driver
