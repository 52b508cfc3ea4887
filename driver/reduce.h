#pragma once

#include "driver/dossier.h"

namespace shapefuzz::driver {

struct ReduceSettings {
  std::filesystem::path input;
  std::filesystem::path folder;
  targets::TargetSpec target;  ///< With a `test_command`, only its limits count.
  std::string test_command;    ///< Exits 0 while the failure is there. `{}` stands for the candidate's file.
  int jobs = 1;
  Inquiry inquiry{};
};

/// In the folder, while a reduction is unfinished: its best case so far, and what it resumes from.
inline constexpr std::string_view progress_folder = "progress";

struct Reduction {
  corpus::Finding finding;
  minimizer::Minimized search;
};

/// The name of the reduced case in the folder. A `test_command` gets the input's own format.
std::string reduced_file(const ReduceSettings& settings);

/// Writes the finding's files into `settings.folder`; after `stop`, those of the best case so far. Throws UsageError
/// if the case does not fail.
Reduction reduce(const ReduceSettings& settings, const std::stop_token& stop,
                 const std::function<void(const minimizer::Minimized&)>& on_progress);

}  // namespace shapefuzz::driver
