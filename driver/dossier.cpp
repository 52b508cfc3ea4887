#include "driver/dossier.h"

#include <fmt/core.h>

#include "driver/activity.h"
#include "driver/explanation.h"
#include "ir/text/text.h"
#include "ir/torch/stored.h"
#include "reports/markdown.h"

namespace shapefuzz::driver {
namespace {

namespace fs = std::filesystem;
using Status = corpus::Finding::Status;
using targets::Outcome;

bool takes_python(const Case& test, const targets::Target& target) { return target.source({}) || target.model(test); }

void write_repro(const reports::Repro& repro, const fs::path& folder) {
  write_file(folder / repro.file_name, repro.text);
  torch::save_stored(repro.stored, folder);
  if (repro.text.starts_with("#!"))
    fs::permissions(folder / repro.file_name, fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::add);
}

/// Without experiments, which no file can hold.
std::vector<Case> ordinary_predecessors(const Failure& failure) {
  std::vector<Case> cases = failure.predecessors;
  std::erase_if(cases, [](const Case& earlier) { return earlier.options.contains("probe"); });
  return cases;
}

/// Saves the predecessors in `folder`, and gives the repro that runs them and then the case.
reports::Repro repro_with_predecessors(const Failure& failure, const targets::Target& target, const fs::path& folder) {
  std::vector<std::string> files;
  for (const Case& earlier : ordinary_predecessors(failure))
    save_case(earlier, folder / files.emplace_back(fmt::format("before{:02}.sf", files.size())));
  files.emplace_back(case_file);
  return reports::check_repro(files, target);
}

/// Whether the case fails alike in a new worker that has first run its predecessors.
bool recurs_after_predecessors(const Failure& failure, const targets::Target& target, const std::stop_token& stop) {
  if (failure.predecessors.empty()) return false;
  targets::Checker fresh(target, stop);
  for (const Case& earlier : ordinary_predecessors(failure)) fresh.check(earlier);
  return fresh.check(failure.test).fails_like(failure.outcome);
}

/// A case, and the repro that shows it.
struct Exhibit {
  minimizer::Minimized shown;
  reports::Repro repro;
  reports::Style style = reports::Style::plain;
  Status status = Status::unconfirmed;
};

Exhibit exhibit_of(minimizer::Minimized shown, reports::Style style, const targets::Target& target) {
  const Case& test = shown.test = target.configured(shown.test);
  return {shown,
          takes_python(test, target) ? reports::python_repro(test, shown.outcome, target, style)
                                     : reports::check_repro({std::string(case_file)}, target),
          style};
}

/// The simplest that fails in a fresh process, or else the simplest of all.
Exhibit confirm(const Failure& original, const minimizer::Minimized& reduced, const targets::Target& target,
                const fs::path& folder, const std::stop_token& stop) {
  const Spending spending(Activity::confirming);
  const minimizer::Minimized whole{
      .test = original.test, .outcome = original.outcome, .queries = reduced.queries, .finished = false};
  std::set<std::string> tried;
  try {
    for (const auto& [shown, style] :
         {std::pair(&reduced, reports::Style::plain), std::pair(&reduced, reports::Style::exact),
          std::pair(&whole, reports::Style::exact)}) {
      Exhibit exhibit = exhibit_of(*shown, style, target);
      const bool is_python = exhibit.repro.file_name.ends_with(".py");
      if (!tried.insert(is_python ? exhibit.repro.text : print_case(shown->test)).second) continue;
      if (!is_python) save_case(exhibit.shown.test, folder / case_file);
      // What the reduced case compiled could hide a stale-cache bug from the original.
      const fs::path caches = target.scratch() / (shown == &whole ? "fresh-whole" : "fresh");
      exhibit.status = Status::confirmed;
      for (int tries = 0; tries < reduced.tries; ++tries)
        if (recurs(exhibit.repro, shown->outcome, target, folder, caches, stop)) return exhibit;
    }
    if (recurs_after_predecessors(original, target, stop)) {
      fs::remove(folder / exhibit_of(whole, reports::Style::exact, target).repro.file_name);
      return {whole, repro_with_predecessors(original, target, folder), {}, Status::after_other_cases};
    }
  } catch (const targets::Interrupted&) {  // NOLINT(bugprone-empty-catch): what we have is kept, as unconfirmed
  }
  return exhibit_of(reduced, reports::Style::plain, target);
}

}  // namespace

bool recurs(const reports::Repro& repro, const Outcome& outcome, const targets::Target& target, const fs::path& folder,
            const fs::path& caches, const std::stop_token& stop) {
  // With cold caches, torch.compile first builds its headers.
  const targets::Seconds startup(target.compiles_source() ? 300 : 30);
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

corpus::Finding describe(const Failure& original, const minimizer::Minimized& reduced, std::string_view target,
                         minimizer::Blame blame) {
  corpus::Finding finding = corpus::describe(reduced.test, reduced.outcome, target, std::move(blame));
  finding.fully_reduced = reduced.finished;
  finding.ops_before = std::max(original.ops_before, original.test.graph.op_count());
  finding.note = original.note;
  finding.queries = reduced.queries;
  finding.origin = original.origin;
  return finding;
}

void write_files(corpus::Finding& finding, const Case& test, const reports::Repro& repro, std::string_view detail,
                 const fs::path& folder) {
  finding.repro = repro.file_name;
  if (finding.python_case.empty()) save_case(test, folder / case_file);
  write_repro(repro, folder);
  write_file(folder / report_file, reports::markdown(finding, test, repro, detail));
}

corpus::Finding write_confirmed(const Failure& original, const minimizer::Minimized& reduced, targets::Checker& checker,
                                const fs::path& folder, const std::stop_token& stop, const Inquiry& inquiry) {
  const targets::Target& target = checker.target();
  const auto& [shown, repro, style, status] = confirm(original, reduced, target, folder, stop);
  const Case& test = shown.test;
  corpus::Finding finding = describe(original, shown, target.spec().name, inquiry.blame);
  finding.version = checker.version();
  finding.status = status;
  if (repro.file_name.ends_with(".py"))
    write_file(folder / finding.attachments.emplace_back("test_repro.py"),
               reports::unit_test(test, shown.outcome, target, style));
  write_files(finding, test, repro, shown.outcome.detail, folder);  // Now, so that no one has to wait for the rest.
  if (status != Status::confirmed || inquiry.time <= targets::Seconds()) return finding;
  explain(finding, original, shown, checker, inquiry.time, folder);
  write_file(folder / report_file, reports::markdown(finding, test, repro, shown.outcome.detail));
  return finding;
}

}  // namespace shapefuzz::driver
