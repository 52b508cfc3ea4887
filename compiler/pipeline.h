// From a graph to the loop IR that a back end turns into code.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "compiler/loops/program.h"

namespace shapefuzz::compiler {

struct PipelineSettings {
  std::set<std::string, std::less<>> skipped_passes{};
  std::optional<int> rewrite_limit{};  ///< Those after this many are left out.
  /// Called for each rewrite that is made.
  std::function<void(std::string_view pass, std::string_view rule)> on_rewrite{};
  /// Called after each pass that runs, with the program as text.
  std::function<void(std::string_view pass, const std::string& text)> dump{};
};

/// In the order in which they run. Each can be skipped.
std::vector<std::string_view> pass_names();

/// Throws Unsupported for an op without a lowering, and UsageError for an unknown pass.
Program plan(Graph graph, const PipelineSettings& settings);

}  // namespace shapefuzz::compiler
