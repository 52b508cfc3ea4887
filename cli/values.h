// From the text of flags to settings. Everything here throws UsageError for text that it cannot read.
#pragma once

#include "cli/commands.h"

namespace shapefuzz::cli {

/// `90`, `90s`, `1.5m`, `2h`, `1h30m`. Nothing for empty text.
std::optional<targets::Seconds> parse_duration(std::string_view flag, std::string_view text);
uint64_t parse_count(std::string_view flag, std::string_view text);

targets::TargetSpec target_spec(const TargetFlags& flags);
fuzz::GeneratorSettings generator_settings(const GeneratorFlags& flags, const std::string& python);
/// A random one if none was given.
uint64_t seed_of(const GeneratorFlags& flags);

}  // namespace shapefuzz::cli
