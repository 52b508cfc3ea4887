#include "driver/test_command.h"

#include "driver/cases.h"
#include "driver/shrink.h"
#include "ir/error.h"
#include "reference/estimate.h"
#include "reports/repro.h"
#include "targets/heavy.h"

namespace shapefuzz::driver {

using targets::Outcome;
using targets::Verdict;

Outcome run_test_command(const std::string& command, const std::filesystem::path& file, const targets::TargetSpec& spec,
                         const std::stop_token& stop) {
  constexpr targets::Seconds default_timeout(600);
  targets::Process process(targets::shell_command(reports::with_file(command, targets::shell_quote(file.string()))),
                           targets::Process::Streams::logged, spec.memory_bytes);
  try {
    const targets::ExitStatus status =
        process.wait(targets::Deadline::after(spec.timeout.value_or(default_timeout), stop));
    if (status.code != 0 || status.signal != 0) return {.message = status.str(), .detail = process.take_log()};
    return {.verdict = Verdict::crash,
            .message = "The test command exits 0.",
            .detail = process.take_log(),
            .signature = "test command"};
  } catch (const targets::TimedOut&) {
    return {.message = "a timeout"};
  }
}

minimizer::Oracle command_oracle(std::string command, std::string_view file_name, targets::TargetSpec spec,
                                 std::stop_token stop) {
  const auto scratch = std::make_shared<ScratchDir>();
  return [=, name = std::string(file_name), command = std::move(command), spec = std::move(spec),
          stop = std::move(stop)](const Case& candidate) -> Outcome {
    const std::filesystem::path file = scratch->path() / name;
    try {
      save(candidate, file, spec, stop);
    } catch (const Unsupported& refusal) {
      return {.verdict = Verdict::unsupported, .message = refusal.what()};
    }
    return run_test_command(command, file, spec, stop);
  };
}

minimizer::Baseline own_baseline(const Case& test, const targets::TargetSpec& spec, const std::stop_token& stop) {
  if (reference::opaque_values(test.graph).empty() && !targets::is_heavy(test)) return {};
  targets::TargetSpec plain{.name = "eager", .python = spec.python, .memory_bytes = spec.memory_bytes};
  for_each_node(test.graph.body, [&](const Node& node) {
    if (node.onnx) plain.name = "onnxruntime";
  });
  return [checker = std::make_shared<FileChecker>(plain, stop)](const Case& opaque) mutable {
    try {
      if (checker) return baseline_of(checker->graphs())(opaque);
    } catch (const Untestable&) {
      checker.reset();  // A test command need not have anything to do with this Python.
    }
    throw Unsupported("the baseline does not start");
  };
}

}  // namespace shapefuzz::driver
