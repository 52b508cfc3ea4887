#pragma once

#include <filesystem>
#include <string>

#include "minimizer/explain/trigger.h"

namespace shapefuzz::corpus {

/// A group of failures with one signature, and the reduced case that stands for them.
struct Finding {
  enum class Status : uint8_t {
    confirmed,          ///< Its repro failed in a fresh process.
    after_other_cases,  ///< It recurs only after the cases that its worker had run before.
    unconfirmed,
  };

  std::string id{};
  std::string target{};
  std::string version{};  ///< Of the compiler.
  targets::Verdict verdict = targets::Verdict::crash;
  std::string signature{};
  std::string title{};
  std::string message{};
  bool baseline_fails = false;
  Status status = Status::unconfirmed;
  bool fully_reduced = true;
  int ops = 0;
  int ops_before = 0;
  int queries = 0;
  int64_t count = 1;     ///< Of the cases that showed it.
  std::string origin{};  ///< The command that generates the first of them, or the file that it came from.
  std::string repro{};   ///< The name of the file.
  std::vector<minimizer::Trigger> triggers{};
};

/// Fills in what follows from a reduced case and its failure. Wrong results have no message to tell them apart, so
/// their signature takes in the ops that are left.
Finding describe(const Case& reduced, const targets::Outcome& outcome, std::string_view target);

/// Names the finding that a failure belongs to.
std::string id_of(std::string_view target, targets::Verdict verdict, std::string_view signature);

}  // namespace shapefuzz::corpus
