// Reducing a user's Python itself, for a failure that its captured graphs do not show.
#pragma once

#include <functional>

#include "targets/python_checker.h"

namespace shapefuzz::driver {

using FileOracle = std::function<targets::Outcome(const std::filesystem::path&)>;

struct ReducedPython {
  std::filesystem::path file;
  targets::Outcome outcome;
  std::vector<std::string> parts{};  ///< The submodules and functions that it was narrowed to, the outermost first.
  int queries = 0;
  bool finished = true;  ///< False if it was interrupted.
};

/// Narrows `input`, whose failure is `outcome`, to a submodule or function with its recorded arguments, and then drops
/// calls and statements. The result is a new case in `folder`; nothing if the failure survives no rewriting at all.
std::optional<ReducedPython> reduce_python(const std::filesystem::path& input, const targets::Outcome& outcome,
                                           targets::PythonChecker& editor, const FileOracle& oracle,
                                           const std::filesystem::path& folder);

/// Copies a case that `reduce_python` wrote, with the tensors that it loads.
void copy_python_case(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace shapefuzz::driver
