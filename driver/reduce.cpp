#include "driver/reduce.h"

#include "driver/cases.h"
#include "driver/first_failure.h"
#include "driver/onnx_cases.h"
#include "ir/error.h"

namespace shapefuzz::driver {
namespace {

namespace fs = std::filesystem;
using targets::Outcome;
using targets::Verdict;
using Progress = std::function<void(const minimizer::Minimized&)>;

corpus::Finding reduce_on_target(const ReduceSettings& settings, const std::stop_token& stop,
                                 const Progress& on_progress) {
  FileChecker files(settings.target, stop);
  targets::Checker& checker = files.graphs();
  const Failure failure = first_failure(settings.input, files);
  const Outcome& outcome = failure.outcome;
  minimizer::Minimized reduced = minimizer::minimize(
      failure.test, outcome, oracle_for(checker, outcome, targets::Clock::time_point::max()), on_progress);
  ++reduced.queries;
  return write_confirmed(failure, reduced, checker, settings.folder, stop);
}

/// A `--test` command as an oracle.
class CommandOracle {
 public:
  CommandOracle(const ReduceSettings& settings, std::stop_token stop) : settings_(&settings), stop_(std::move(stop)) {}

  Outcome operator()(const Case& candidate) const {
    constexpr targets::Seconds default_timeout(600);
    const fs::path file = scratch_.path() / reduced_file(*settings_);
    try {
      save(candidate, file, settings_->target, stop_);
    } catch (const Unsupported& refusal) {
      return {.verdict = Verdict::unsupported, .message = refusal.what()};
    }
    targets::Process process(
        targets::shell_command(reports::with_file(settings_->test_command, targets::shell_quote(file.string()))),
        targets::Process::Streams::logged, settings_->target.memory_bytes);
    try {
      const targets::ExitStatus status =
          process.wait(targets::Deadline::after(settings_->target.timeout.value_or(default_timeout), stop_));
      if (status.code != 0 || status.signal != 0) return {.message = status.str(), .detail = process.take_log()};
      return {.verdict = Verdict::crash,
              .message = "The test command exits 0.",
              .detail = process.take_log(),
              .signature = "test command"};
    } catch (const targets::TimedOut&) {
      return {.message = "a timeout"};
    }
  }

 private:
  const ReduceSettings* settings_;
  std::stop_token stop_;
  ScratchDir scratch_;
};

corpus::Finding reduce_by_command(const ReduceSettings& settings, const std::stop_token& stop,
                                  const Progress& on_progress) {
  if (settings.test_command.find("{}") == std::string::npos)
    throw UsageError("--test needs `{}` where the candidate's file goes");
  const Case test = load(settings.input, settings.target.python, stop);
  reference::expect(test, {});  // Candidates are valid, so the case must be.
  const CommandOracle oracle(settings, stop);
  const Failure failure{test, oracle(test), settings.input};
  if (!failure.outcome.failed())
    fail<UsageError>("the test must exit 0 on {}{}, but ends with {}\n{}",
                     targets::is_python_case(settings.input) ? "the graph captured from " : "", failure.origin,
                     failure.outcome.message, failure.outcome.detail);
  Case empty;
  empty.calls.emplace_back();
  if (oracle(empty).failed())
    throw UsageError("the test exits 0 even on an empty program, so it says nothing about the case");

  minimizer::Minimized reduced = minimizer::minimize(test, failure.outcome, std::cref(oracle), on_progress);
  reduced.queries += 2;
  corpus::Finding finding = describe(failure, reduced, "--test " + settings.test_command);
  finding.title = fmt::format("{}, reduced", settings.input.filename().string());
  finding.status = corpus::Finding::Status::confirmed;  // Every query is a fresh process.
  save(reduced.test, settings.folder / reduced_file(settings), settings.target);
  write_files(finding, reduced.test, reports::command_repro(reduced_file(settings), settings.test_command),
              reduced.outcome.detail, settings.folder);
  return finding;
}

}  // namespace

std::string reduced_file(const ReduceSettings& settings) {
  const fs::path& input = settings.input;
  if (settings.test_command.empty() || !(targets::is_python_case(input) || is_onnx_case(input)))
    return std::string(case_file);
  return fs::path(case_file).replace_extension(fs::is_directory(input) ? "" : input.extension());
}

corpus::Finding reduce(const ReduceSettings& settings, const std::stop_token& stop, const Progress& on_progress) {
  std::error_code missing;
  if (fs::equivalent(settings.folder / reduced_file(settings), settings.input, missing))
    fail<UsageError>("the result would overwrite {}; choose another --out", settings.input.string());
  fs::create_directories(settings.folder);
  return (settings.test_command.empty() ? reduce_on_target : reduce_by_command)(settings, stop, on_progress);
}

}  // namespace shapefuzz::driver
