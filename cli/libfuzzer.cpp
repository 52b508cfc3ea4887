// `shapefuzz libfuzzer`.
#include "driver/libfuzzer.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/console.h"
#include "cli/findings.h"
#include "cli/values.h"

namespace shapefuzz::cli {

int libfuzzer(const LibfuzzerFlags& flags, const Context& context) {
  std::vector<std::string> entries = flags.entries;
  if (entries.empty()) entries.assign(driver::libfuzzer_entries.begin(), driver::libfuzzer_entries.end());
  const uint64_t seed = seed_of(flags.generator);
  const targets::Seconds time = parse_duration("--time", flags.time).value_or(targets::Seconds(60));
  int status = exit_status::success;
  for (const std::string& entry : entries) {
    if (context.interrupt.stop_requested()) break;
    StatusLine().note(fmt::format("Fuzzing the {} entry with seed {}", entry, seed));
    const driver::LibfuzzerResult result = driver::run_libfuzzer({entry, time, seed, flags.corpus}, context.interrupt);
    if (!result.findings.empty()) status = exit_status::failure;
    if (context.json) {
      nlohmann::ordered_json findings = nlohmann::ordered_json::array();
      for (const driver::FiledFinding& filed : result.findings) findings.push_back(finding_json(filed));
      print_json({{"entry", entry}, {"runs", result.runs}, {"findings", findings}});
      continue;
    }
    print_line(
        fmt::format("{}: {}, {}", entry, counted(result.runs, "run"), counted(std::ssize(result.findings), "finding")));
    for (const driver::FiledFinding& filed : result.findings) print_line(finding_text(filed));
  }
  return status;
}

}  // namespace shapefuzz::cli
