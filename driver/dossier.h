// The files of one finding: its reduced case, repro and report.
#pragma once

#include "corpus/finding.h"
#include "minimizer/minimize.h"
#include "reports/repro.h"
#include "targets/capture/capture.h"
#include "targets/checker.h"

namespace shapefuzz::driver {

inline constexpr std::string_view case_file = "case.sf";
inline constexpr std::string_view report_file = "report.md";

struct Failure {
  Case test;
  targets::Outcome outcome;
  std::string origin{};
  std::vector<Case> predecessors{};  ///< What its worker had run before it.
  /// The `line` of a node is its place in this list, counted from 1.
  std::vector<targets::capture::SourceLine> sources{};
  int ops_before = 0;  ///< Of the whole model, if `test` is an excerpt of it.
  int queries = 0;     ///< That it took to get to `test`.
  std::string note{};  ///< On how it was got.
};

corpus::Finding describe(const Failure& original, const minimizer::Minimized& reduced, std::string_view target,
                         minimizer::Blame blame = {});

/// Runs a repro as a user would, but with caches that only other repros have touched.
bool recurs(const reports::Repro& repro, const targets::Outcome& outcome, const targets::Target& target,
            const std::filesystem::path& folder, const std::filesystem::path& caches, const std::stop_token& stop);

/// Writes the case, the repro and the report.
void write_files(corpus::Finding& finding, const Case& test, const reports::Repro& repro, std::string_view detail,
                 const std::filesystem::path& folder);

/// How far to look into a failure.
struct Inquiry {
  targets::Seconds time{600};  ///< With none, there is no explanation.
  minimizer::Blame blame{};    ///< If it is known already.
};

/// Writes the files, and runs the repro in a fresh process. If the failure does not recur there it falls back to the
/// original case, and then to that case after its predecessors. Then it adds the explanation. After `stop` it leaves
/// the finding unconfirmed.
corpus::Finding write_confirmed(const Failure& original, const minimizer::Minimized& reduced, targets::Checker& checker,
                                const std::filesystem::path& folder, const std::stop_token& stop,
                                const Inquiry& inquiry = {});

}  // namespace shapefuzz::driver
