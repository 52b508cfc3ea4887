// Shrinking a failing case while its failure stays the same.
#pragma once

#include "targets/outcome.h"

namespace shapefuzz::minimizer {

/// Runs a valid candidate. It may throw targets::Interrupted, which ends the search with the best case so far.
using Oracle = std::function<targets::Outcome(const Case&)>;

struct Minimized {
  Case test;
  targets::Outcome outcome;
  int queries = 0;
  bool finished = true;  ///< False if the search was interrupted.
};

/// `outcome` is the failure that `test` shows. No candidate is asked about twice.
Minimized minimize(const Case& test, const targets::Outcome& outcome, const Oracle& oracle,
                   const std::function<void(const Minimized&)>& on_progress = {});

}  // namespace shapefuzz::minimizer
