// Telling, with a query or two, that a known bug explains a failure, so that it is not reduced again.
#pragma once

#include "corpus/finding.h"
#include "minimizer/minimize.h"

namespace shapefuzz::driver {

struct Recognition {
  std::string id;
  /// The case with the bug's ops replaced by their results, unless nothing is left. If it fails, that is another bug.
  std::optional<Case> rest;
};

/// A bug is there if its error is, or if the ops that match one of its triggers fail by themselves as that did.
std::optional<Recognition> recognize(const Case& test, const targets::Outcome& failure,
                                     std::span<const corpus::Finding> known, const minimizer::Oracle& oracle);

}  // namespace shapefuzz::driver
