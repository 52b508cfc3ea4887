// Running cases on a target and judging them.
#pragma once

#include <deque>

#include "targets/outcome.h"
#include "targets/target.h"
#include "targets/worker.h"

namespace shapefuzz::targets {

/// Keeps one worker warm, and replaces it when it dies, hangs or runs out of memory. Use one for each thread.
class Checker {
 public:
  Checker(const Target& target, std::stop_token stop) : target_(&target), stop_(std::move(stop)) {}

  /// Throws Untestable if no worker starts, UsageError for a bad option, and Interrupted.
  Outcome check(const Case& test);
  /// For reducing a hang: gives up on a call that takes several times as long as any that was ever answered.
  Outcome check_impatiently(const Case& test);

  const Target& target() const { return *target_; }
  /// Of the compiler, once a case has run.
  const std::string& version() const { return version_; }
  /// The last few cases that ran before the latest one in the same worker, oldest first.
  std::vector<Case> predecessors() const;

 private:
  struct Run;

  Outcome check(const Case& test, Seconds patience);
  Outcome judge(const Case& test, std::span<const reference::Expectation> expected);
  Outcome run(const Case& test, std::span<const reference::Expectation> expected, bool baseline);
  void exchange(const Request& request, Run& run);

  const Target* target_;
  std::stop_token stop_;
  std::optional<Worker> worker_;
  std::string version_;
  std::deque<Case> history_;
  Seconds timeout_{};
  Seconds slowest_answer_{};
};

}  // namespace shapefuzz::targets
