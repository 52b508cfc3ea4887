// From a user's case file to a failing graph that the minimizer can start on.
#pragma once

#include <variant>

#include "driver/cases.h"
#include "driver/dossier.h"
#include "ir/error.h"

namespace shapefuzz::driver {

struct CasePasses : UsageError {
  using UsageError::UsageError;
};

/// Of a large model it gives an excerpt. If no graph shows the failure of a Python case, it reduces the Python itself
/// and gives the finding, whose files it has written into `folder`.
/// Throws CasePasses if the case passes, InvalidProgram if it is at fault, and Untestable if it cannot be judged.
std::variant<Failure, corpus::Finding> first_failure(const std::filesystem::path& input, FileChecker& checker,
                                                     const std::filesystem::path& folder, const std::stop_token& stop);

}  // namespace shapefuzz::driver
