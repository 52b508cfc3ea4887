// Reading and writing the case files that users name.
#pragma once

#include <filesystem>

#include "fuzz/generator.h"
#include "targets/checker.h"

namespace shapefuzz::driver {

/// Throws InvalidProgram for a malformed case, Unsupported for a format that this release does not read, and
/// UsageError for a file that cannot be read.
Case load(const std::filesystem::path& path);

/// A file that cannot be loaded gets a verdict too.
targets::Outcome check_file(targets::Checker& checker, const std::filesystem::path& path);

enum class Format : uint8_t { sf, torch };

/// Writes the first `count` cases of `seed` into `folder`, named by their index.
void write_cases(const fuzz::GeneratorSettings& settings, uint64_t seed, uint64_t count, Format format,
                 const std::filesystem::path& folder, const std::stop_token& stop);

}  // namespace shapefuzz::driver
