// Shrinking a failing case while its failure stays the same.
#pragma once

#include <filesystem>
#include <stop_token>

#include "targets/outcome.h"

namespace shapefuzz::minimizer {

/// Runs a valid candidate. It may throw targets::Interrupted, which ends the search with the best case so far.
using Oracle = std::function<targets::Outcome(const Case&)>;

/// Runs a case of one call without the compiler, and gives its outputs. Throws InvalidProgram if that fails, and
/// Unsupported if it cannot be done.
using Baseline = std::function<std::vector<Datum>(const Case&)>;

struct Minimized {
  Case test;
  targets::Outcome outcome;
  int queries = 0;
  bool finished = true;  ///< False if the search was interrupted, or the failure never came back.
  int op_queries = 0;    ///< Of `queries`, those that went into removing ops and calls.
  int repeats = 0;       ///< Of `queries`, those that asked again, to see through a flaky failure.
  int tries = 1;         ///< How often a case must pass before it counts as passing. Above 1 the failure is flaky.
  bool resumed = false;
};

struct Settings {
  /// Gives the values inside large cases, and the values and types of opaque ops. Without it, the operands of those
  /// keep their types.
  Baseline baseline{};
  /// If set, the search makes one round, and spends at most this many queries once the ops are found.
  std::optional<int> polish_queries{};
  bool flaky = false;  ///< The case has also been seen to pass.

  /// Further oracles, which answer what the search may ask next. They change its time and never its result.
  int helpers = 0;
  /// Runs on the helper's own thread, and returns once its oracle is warm.
  std::function<Oracle(const std::stop_token&)> start_helper{};

  /// A folder for the best case and the answers so far, from which a search of the same case and oracle resumes.
  std::filesystem::path journal{};
  std::string oracle_name{};

  std::stop_token stop{};
  std::function<void(const Minimized&)> on_progress{};
};

/// `outcome` is the failure that `test` shows. docs/reducing.md describes the search.
Minimized minimize(const Case& test, const targets::Outcome& outcome, const Oracle& oracle,
                   const Settings& settings = {});

}  // namespace shapefuzz::minimizer
