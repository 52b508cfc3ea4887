#include "driver/dossier.h"

#include <fmt/core.h>

#include "driver/activity.h"
#include "ir/text/text.h"
#include "ir/torch/stored.h"
#include "reports/markdown.h"

namespace shapefuzz::driver {
namespace {

namespace fs = std::filesystem;
using Status = corpus::Finding::Status;
using targets::Outcome;

reports::Repro repro_for(const Case& test, const Outcome& outcome, const targets::Target& target) {
  if (target.source(test) || target.model(test)) return reports::python_repro(test, outcome, target);
  return reports::check_repro({std::string(case_file)}, target);
}

void write_repro(const reports::Repro& repro, const fs::path& folder) {
  write_file(folder / repro.file_name, repro.text);
  torch::save_stored(repro.stored, folder);
  if (repro.text.starts_with("#!"))
    fs::permissions(folder / repro.file_name, fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::add);
}

/// Runs a repro as a user would, but with caches that only other repros have touched.
bool recurs(const reports::Repro& repro, const Outcome& outcome, const targets::Target& target, const fs::path& folder,
            const fs::path& caches, const std::stop_token& stop) {
  constexpr targets::Seconds startup(300);
  write_repro(repro, folder);
  fs::create_directories(caches);
  const bool is_python = repro.file_name.ends_with(".py");
  const targets::Command command{
      {is_python ? target.spec().python : "/bin/sh", folder / repro.file_name},
      {{"TMPDIR", caches}, {"TORCHINDUCTOR_CACHE_DIR", caches / "inductor"}, {"PYTHONDONTWRITEBYTECODE", "1"}}};
  try {
    targets::Process process(command, targets::Process::Streams::logged, is_python ? target.spec().memory_bytes : 0);
    const targets::ExitStatus status =
        process.wait(targets::Deadline::after(startup + (4 * targets::Seconds(outcome.timeout_seconds)), stop));
    return status.code == 1 || outcome.signature.starts_with(status.str());  // Or it died as the worker did.
  } catch (const targets::TimedOut&) {
    return outcome.verdict == targets::Verdict::hang;
  }
}

/// Saves the predecessors in `folder`, and gives the repro that runs them and then the case.
reports::Repro repro_with_predecessors(const Failure& failure, const targets::Target& target, const fs::path& folder) {
  std::vector<std::string> files;
  for (const Case& earlier : failure.predecessors)
    save_case(earlier, folder / files.emplace_back(fmt::format("before{:02}.sf", files.size())));
  files.emplace_back(case_file);
  return reports::check_repro(files, target);
}

/// Whether the case fails alike in a new worker that has first run its predecessors.
bool recurs_after_predecessors(const Failure& failure, const targets::Target& target, const std::stop_token& stop) {
  if (failure.predecessors.empty()) return false;
  targets::Checker fresh(target, stop);
  for (const Case& earlier : failure.predecessors) fresh.check(earlier);
  return fresh.check(failure.test).fails_like(failure.outcome);
}

}  // namespace

corpus::Finding describe(const Failure& original, const minimizer::Minimized& reduced, std::string_view target) {
  corpus::Finding finding = corpus::describe(reduced.test, reduced.outcome, target);
  finding.fully_reduced = reduced.finished;
  finding.ops_before = original.test.graph.op_count();
  finding.queries = reduced.queries;
  finding.origin = original.origin;
  return finding;
}

void write_files(corpus::Finding& finding, const Case& test, const reports::Repro& repro, std::string_view detail,
                 const fs::path& folder) {
  finding.repro = repro.file_name;
  save_case(test, folder / case_file);
  write_repro(repro, folder);
  write_file(folder / report_file, reports::markdown(finding, test, repro, detail));
}

corpus::Finding write_confirmed(const Failure& original, const minimizer::Minimized& reduced,
                                const targets::Checker& checker, const fs::path& folder, const std::stop_token& stop) {
  const Spending spending(Activity::confirming);
  const targets::Target& target = checker.target();
  const auto deliver = [&](const minimizer::Minimized& shown, const reports::Repro& repro, Status status) {
    corpus::Finding finding = describe(original, shown, target.spec().name);
    finding.version = checker.version();
    finding.status = status;
    write_files(finding, target.configured(shown.test), repro, shown.outcome.detail, folder);
    return finding;
  };
  const auto own_repro = [&](const minimizer::Minimized& shown) {
    return repro_for(target.configured(shown.test), shown.outcome, target);
  };

  const minimizer::Minimized whole{original.test, original.outcome, reduced.queries, false};
  try {
    for (const minimizer::Minimized* shown : {&reduced, &whole}) {
      if (shown == &whole && print_case(whole.test) == print_case(reduced.test)) break;
      save_case(target.configured(shown->test), folder / case_file);
      const reports::Repro repro = own_repro(*shown);
      // What the reduced case compiled could hide a stale-cache bug from the original.
      const fs::path caches = target.scratch() / (shown == &whole ? "fresh-whole" : "fresh");
      if (recurs(repro, shown->outcome, target, folder, caches, stop)) return deliver(*shown, repro, Status::confirmed);
    }
    if (recurs_after_predecessors(original, target, stop)) {
      fs::remove(folder / own_repro(whole).file_name);
      return deliver(whole, repro_with_predecessors(original, target, folder), Status::after_other_cases);
    }
  } catch (const targets::Interrupted&) {  // NOLINT(bugprone-empty-catch): what we have is kept, as unconfirmed
  }
  return deliver(reduced, own_repro(reduced), Status::unconfirmed);
}

}  // namespace shapefuzz::driver
