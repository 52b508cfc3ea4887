// The minimizer, set to work on a target.
#pragma once

#include "minimizer/minimize.h"
#include "targets/checker.h"

namespace shapefuzz::driver {

/// What a campaign on `target` can afford: all of the search where a query is cheap, and little polish where it is a
/// compile of seconds.
minimizer::Settings campaign_effort(const targets::Target& target);

/// Runs cases in the checker's worker, without the compiler.
minimizer::Baseline baseline_of(targets::Checker& checker);

/// As `check`, but content with a failure that the baseline shows, which `shrink` then puts to the reference.
targets::Outcome first_check(const Case& test, targets::Checker& checker);

/// `outcome` is the failure that `checker` found in `test`. The oracles and the baseline of `settings` are filled in.
/// At `deadline` the search stops with its best case. The result is no failure if the reference overrules
/// `first_check`.
minimizer::Minimized shrink(const Case& test, const targets::Outcome& outcome, targets::Checker& checker,
                            minimizer::Settings settings,
                            targets::Clock::time_point deadline = targets::Clock::time_point::max());

}  // namespace shapefuzz::driver
