// Experiments on a real target, and the files that they leave beside a finding.
#pragma once

#include "driver/dossier.h"

namespace shapefuzz::driver {

/// The case must be configured. It asks `checker` until `deadline`, and then throws targets::Interrupted.
minimizer::Lab lab_for(const minimizer::Minimized& reduced, targets::Checker& checker,
                       targets::Clock::time_point deadline);

/// Gives `finding` its explanation, and writes the generated code and the nearest passing case into `folder`.
void explain(corpus::Finding& finding, const Failure& original, const minimizer::Minimized& reduced,
             targets::Checker& checker, targets::Seconds time, const std::filesystem::path& folder);

}  // namespace shapefuzz::driver
