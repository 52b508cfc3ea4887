// Running a libFuzzer entry point, and filing what it finds as a campaign would.
#pragma once

#include "driver/campaign.h"

namespace shapefuzz::driver {

inline constexpr std::array<std::string_view, 3> libfuzzer_entries{"graph", "text", "onnx"};

struct LibfuzzerSettings {
  std::string entry;
  targets::Seconds time;  ///< Of fuzzing. Reductions come on top.
  uint64_t seed = 0;
  std::filesystem::path corpus;  ///< libFuzzer keeps its own inputs under `libfuzzer/ENTRY` there.
};

struct LibfuzzerResult {
  int64_t runs = 0;
  std::vector<FiledFinding> findings;
};

/// Goes on after each crash until the time is spent. Throws Untestable if the program is not built.
LibfuzzerResult run_libfuzzer(const LibfuzzerSettings& settings, const std::stop_token& stop);

}  // namespace shapefuzz::driver
