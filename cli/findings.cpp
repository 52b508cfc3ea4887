#include "cli/findings.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/console.h"
#include "driver/dossier.h"

namespace shapefuzz::cli {

using corpus::Finding;

std::string finding_text(const driver::FiledFinding& filed) {
  const Finding& finding = filed.finding;
  return fmt::format("{}{} ({}{}{})\n  {}", finding.status == Finding::Status::unconfirmed ? "Unconfirmed: " : "",
                     finding.title, counted(finding.ops, "op"), finding.blame.stage.empty() ? "" : "; ",
                     finding.blame.str(), (filed.folder / driver::report_file).string());
}

nlohmann::ordered_json finding_json(const driver::FiledFinding& filed) {
  const Finding& finding = filed.finding;
  const std::filesystem::path place = std::filesystem::absolute(filed.folder);
  return {
      {"id", finding.id},
      {"verdict", name_of(finding.verdict)},
      {"title", finding.title},
      {"stage", finding.blame.str()},
      {"ops", finding.ops},
      {"count", finding.count},
      {"baseline_fails", finding.baseline_fails},
      {"case", place / driver::case_file},
      {"repro", place / finding.repro},
      {"report", place / driver::report_file},
  };
}

}  // namespace shapefuzz::cli
