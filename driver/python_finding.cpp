#include "driver/python_finding.h"

#include <fmt/format.h>

#include "driver/test_command.h"
#include "ir/error.h"
#include "targets/adapters/adapters.h"

namespace shapefuzz::driver {
namespace {

namespace fs = std::filesystem;
using Status = corpus::Finding::Status;
using targets::Outcome;

/// The largest graph of the case, or an empty one if it cannot be captured.
Case largest_graph(const fs::path& file, targets::PythonChecker& checker) {
  Case largest;
  try {
    for (targets::capture::Piece& piece : checker.capture(file))
      if (piece.test.graph.op_count() > largest.graph.op_count()) largest = std::move(piece.test);
  } catch (const Unsupported&) {           // NOLINT(bugprone-empty-catch): the graph only gives a count and a title
  } catch (const targets::Interrupted&) {  // NOLINT(bugprone-empty-catch)
  }
  return largest;
}

/// Saves the case too.
corpus::Finding describe_python(const ReducedPython& reduced, const fs::path& input, std::string_view target,
                                targets::PythonChecker& checker, const fs::path& folder) {
  std::error_code missing;
  const std::string name = fs::equivalent(folder / "case.py", input, missing) ? "reduced.py" : "case.py";
  copy_python_case(reduced.file, folder / name);

  Outcome outcome = reduced.outcome;
  outcome.mismatch.reset();  // It counts the values of the code, not of a graph.
  const Case graph = largest_graph(reduced.file, checker);
  corpus::Finding finding = describe({.test = largest_graph(input, checker), .outcome = outcome, .origin = input},
                                     {graph, outcome, reduced.queries, reduced.finished}, target);
  finding.title = fmt::format("{} in {}, reduced as Python",
                              outcome.verdict == targets::Verdict::wrong  ? "Wrong result"
                              : outcome.verdict == targets::Verdict::hang ? "Hang"
                                                                          : "Crash",
                              input.filename().string());
  finding.python_case = name;
  finding.note = python_note(reduced);
  return finding;
}

}  // namespace

std::string python_note(const ReducedPython& reduced) {
  const std::string note = "The captured graph does not show this failure, so the Python itself was reduced";
  if (reduced.parts.empty()) return note + ".";
  return fmt::format("{}, down to {} with the arguments that it got.", note, fmt::join(reduced.parts, " > "));
}

corpus::Finding deliver_python(const ReducedPython& reduced, const fs::path& input, FileChecker& checker,
                               const fs::path& folder, const std::stop_token& stop) {
  const targets::Target& target = checker.graphs().target();
  corpus::Finding finding = describe_python(reduced, input, target.spec().name, checker.python(), folder);
  finding.version = checker.python().version();
  const reports::Repro repro =
      reports::python_case_repro(read_file(reduced.file), reduced.outcome, targets::torch_backend(target));
  try {
    if (recurs(repro, reduced.outcome, target, folder, target.scratch() / "fresh", stop))
      finding.status = Status::confirmed;
  } catch (const targets::Interrupted&) {  // NOLINT(bugprone-empty-catch): it stays unconfirmed
  }
  write_files(finding, {}, repro, reduced.outcome.detail, folder);
  return finding;
}

std::optional<corpus::Finding> reduce_python_by_command(const ReduceSettings& settings, const std::stop_token& stop) {
  const FileOracle command = [&](const fs::path& file) {
    return run_test_command(settings.test_command, file, settings.target, stop);
  };
  const Outcome outcome = command(settings.input);
  if (!outcome.failed()) return std::nullopt;

  FileChecker eager({.name = "eager", .python = settings.target.python, .memory_bytes = settings.target.memory_bytes},
                    stop);
  const ScratchDir scratch;
  const FileOracle if_valid = [&](const fs::path& candidate) {
    const Outcome alone = eager.check(candidate);
    if (alone.verdict == targets::Verdict::invalid) return alone;
    const ScratchDir place;
    copy_python_case(candidate, place.path() / reduced_file(settings));
    return command(place.path() / reduced_file(settings));
  };
  const std::optional<ReducedPython> reduced =
      reduce_python(settings.input, outcome, eager.python(), if_valid, scratch.path());
  if (!reduced)
    fail<Untestable>("the test exits 0 on {}, but neither on its captured graph nor on its code written out again",
                     settings.input.string());
  corpus::Finding finding =
      describe_python(*reduced, settings.input, "--test " + settings.test_command, eager.python(), settings.folder);
  finding.status = Status::confirmed;  // Every query is a fresh process.
  write_files(finding, {}, reports::command_repro(finding.python_case, settings.test_command), reduced->outcome.detail,
              settings.folder);
  return finding;
}

}  // namespace shapefuzz::driver
