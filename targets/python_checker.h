// Checking users' own PyTorch code: Python cases and `.pt2` exports.
#pragma once

#include "targets/capture/capture.h"
#include "targets/checker.h"

namespace shapefuzz::targets {

bool is_python_case(const std::filesystem::path& path);

/// Its functions throw as Checker's do.
class PythonChecker {
 public:
  /// `graphs` checks the captured graphs, on the same target.
  PythonChecker(Checker& graphs, std::stop_token stop) : graphs_(&graphs), worker_(graphs.target(), std::move(stop)) {}

  /// A PyTorch target runs the code itself, so that nothing lost in capture can hide a failure. Any other target runs
  /// the captured graphs.
  Outcome check(const std::filesystem::path& path);

  /// Throws InvalidProgram if the case fails in eager, and Unsupported if it cannot be captured.
  std::vector<capture::Piece> capture(const std::filesystem::path& path);

  /// Writes the case at `path` to `result`, changed as the JSON of workers/torch_capture/edits.py says. Throws
  /// InvalidProgram if it cannot be.
  void edit(const std::filesystem::path& path, std::string change, const std::filesystem::path& result);

  /// Of PyTorch, once a case has run.
  const std::string& version() const { return version_; }

 private:
  Outcome check_code(const std::filesystem::path& path);
  Outcome check_graphs(const std::filesystem::path& path);

  /// `timeout` is for each call. Throws InvalidProgram if the case fails before its first.
  Transcript ask(const std::filesystem::path& path, Request request, Seconds timeout);
  /// Throws InvalidProgram if it fails.
  Transcript run_eager(const std::filesystem::path& path);
  /// Throws Unsupported if it fails.
  std::vector<capture::Piece> trace(const std::filesystem::path& path, bool probe);

  Checker* graphs_;
  WorkerSlot worker_;
  std::string version_;
};

}  // namespace shapefuzz::targets
