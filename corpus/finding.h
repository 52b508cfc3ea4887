#pragma once

#include <filesystem>
#include <string>

#include "minimizer/explain/explain.h"
#include "minimizer/explain/trigger.h"

namespace shapefuzz::corpus {

/// A group of failures with one root cause, and the reduced case that stands for them.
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
  bool raised = false;  ///< The target raised an error, and did not die.
  bool baseline_fails = false;
  Status status = Status::unconfirmed;
  bool fully_reduced = true;
  int ops = 0;
  int ops_before = 0;
  int queries = 0;
  int64_t count = 1;     ///< Of the cases that showed it.
  std::string origin{};  ///< The command that generates the first of them, or the file that it came from.
  std::string repro{};   ///< The name of the file.
  std::vector<std::string> attachments{};  ///< The names of the unit test, the generated code and their like.
  std::string python_case{};  ///< The name of the case's file, if only Python shows the failure and no graph.
  std::string note{};         ///< On how it was reduced, where that is unusual.
  minimizer::Blame blame{};
  std::vector<minimizer::Statement> explanation{};
  std::vector<minimizer::Trigger> triggers{};  ///< One for each form in which it has been seen.
};

/// Fills in what follows from a reduced case, its failure and the stage that is to blame, if that is known.
Finding describe(const Case& reduced, const targets::Outcome& outcome, std::string_view target,
                 minimizer::Blame blame = {});

}  // namespace shapefuzz::corpus
