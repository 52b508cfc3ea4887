// From a user's case file to a failing graph that the minimizer can start on.
#pragma once

#include "driver/cases.h"
#include "driver/dossier.h"
#include "ir/error.h"

namespace shapefuzz::driver {

struct CasePasses : UsageError {
  using UsageError::UsageError;
};

/// Throws CasePasses if the case passes, InvalidProgram if it is at fault, and Untestable if it cannot be judged.
Failure first_failure(const std::filesystem::path& input, FileChecker& checker);

}  // namespace shapefuzz::driver
