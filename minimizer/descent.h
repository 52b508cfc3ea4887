// The search over the sites of reductions.
#pragma once

#include "minimizer/reductions.h"
#include "minimizer/search.h"

namespace shapefuzz::minimizer {

/// For edits that mostly keep a failure. Makes every valid one and asks once; if the failure is gone, finds the first
/// edit that lost it by bisection, skips that one, and goes on.
void take_all_at_once(Search& search, std::initializer_list<Reduction> reductions);

/// For edits that mostly lose it.
void take_one_by_one(Search& search, std::initializer_list<Reduction> reductions);

}  // namespace shapefuzz::minimizer
