// A user's `--test` command in place of a target.
#pragma once

#include "minimizer/minimize.h"
#include "targets/target.h"

namespace shapefuzz::driver {

/// A failure if `command` exits 0 on `file`.
targets::Outcome run_test_command(const std::string& command, const std::filesystem::path& file,
                                  const targets::TargetSpec& spec, const std::stop_token& stop);

/// Gives `command` each candidate as a file called `file_name`, in a folder of the oracle's own. Of `spec`, the limits
/// and the Python count.
minimizer::Oracle command_oracle(std::string command, std::string_view file_name, targets::TargetSpec spec,
                                 std::stop_token stop);

/// Eager PyTorch or ONNX Runtime in the Python of `spec`, if `test` has opaque ops or is heavy. It starts when it is
/// first needed.
minimizer::Baseline own_baseline(const Case& test, const targets::TargetSpec& spec, const std::stop_token& stop);

}  // namespace shapefuzz::driver
