// `shapefuzz capture`: from a user's own script to a Python case.
#pragma once

#include <functional>

#include "targets/outcome.h"
#include "targets/target.h"

namespace shapefuzz::driver {

struct CaptureSettings {
  std::vector<std::string> command;
  std::filesystem::path folder;
  targets::TargetSpec target;      ///< Its limits, and its `python` unless that is empty. The script picks the rest.
  bool keep_output_clear = false;  ///< The script's standard output goes to standard error.
};

struct CapturedRegion {
  std::filesystem::path file;
  std::string name;            ///< Of the function or class that was compiled.
  targets::TargetSpec target;  ///< That compiles it as the script did.
  targets::Outcome outcome;
  targets::ExitStatus script;
};

/// Runs the script, and then checks the regions that it compiled, the last called first. Saves the first that fails, or
/// else the last called. Throws Untestable if there is none.
CapturedRegion capture_script(const CaptureSettings& settings, const std::stop_token& stop,
                              const std::function<void(std::string_view)>& note);

}  // namespace shapefuzz::driver
