// Finding the place of a failure in a real model, where a query costs about as much as the part that it compiles.
//
// Halving would compile the model once or twice over. Short runs of nodes, fed with the values that they had in the
// whole, cost at most that, and far less if those unlike any that have passed go first: a deep model repeats itself.
#pragma once

#include "minimizer/minimize.h"
#include "targets/checker.h"

namespace shapefuzz::driver {

/// A run of about `length` of the top-level nodes of `test` that fails like `failure`. It adds to `queries`.
std::optional<minimizer::Minimized> failing_excerpt(const Case& test, size_t length, const targets::Outcome& failure,
                                                    targets::Checker& checker, int& queries);

}  // namespace shapefuzz::driver
