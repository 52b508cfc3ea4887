// Experiments on a reduced case: change one thing, and see what becomes of the failure.
#pragma once

#include "minimizer/dataflow.h"
#include "minimizer/fingerprint.h"
#include "minimizer/minimize.h"

namespace shapefuzz::minimizer {

enum class Response : uint8_t {
  passes,
  fails_alike,
  other,    ///< Another failure, a refusal, or nothing that could be judged.
  invalid,  ///< The change does not give a program.
};

using Change = std::function<void(Case&)>;

/// `test` after `change` and the clean-up that it calls for, unless that is no valid program.
std::optional<Case> changed(const Case& test, const Change& change);

/// Replaces the other top-level nodes by their results.
Change keeping(Nodes nodes);
/// Overrides options.
Change setting(Options options);

class Lab {
 public:
  /// `oracle` must run a case under the options that it holds.
  Lab(Case test, targets::Outcome failure, Oracle oracle)
      : test_(std::move(test)), failure_(std::move(failure)), oracle_(std::move(oracle)) {}

  const Case& test() const { return test_; }
  const targets::Outcome& failure() const { return failure_; }
  /// The position of the call that fails.
  size_t call() const { return failure_.call.value_or(test_.calls.size() - 1); }

  /// For another case that should fail alike.
  Lab about(Case test) const { return {std::move(test), failure_, oracle_}; }

  /// No case is asked about twice. Throws as the oracle does.
  Response run(const Change& change);

 private:
  Response ask(const Case& variant) const;

  Case test_;
  targets::Outcome failure_;
  Oracle oracle_;
  Fingerprinter fingerprint_;
  std::map<Fingerprint, Response> responses_;
};

}  // namespace shapefuzz::minimizer
