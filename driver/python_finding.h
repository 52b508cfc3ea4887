// Findings whose failure only the Python shows, and not its captured graph.
#pragma once

#include "driver/cases.h"
#include "driver/python_reduction.h"
#include "driver/reduce.h"

namespace shapefuzz::driver {

/// Tells the user that their Python was reduced in place of its graph.
std::string python_note(const ReducedPython& reduced);

/// Writes the case, the repro and the report, and runs the repro in a fresh process.
corpus::Finding deliver_python(const ReducedPython& reduced, const std::filesystem::path& input, FileChecker& checker,
                               const std::filesystem::path& folder, const std::stop_token& stop);

/// For a `.py` case whose captured graph the test command does not accept. Nothing if it refuses the file too.
std::optional<corpus::Finding> reduce_python_by_command(const ReduceSettings& settings, const std::stop_token& stop);

}  // namespace shapefuzz::driver
