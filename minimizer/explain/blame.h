// The stage of a compiler, and the step in it, that first brings a failure about.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace shapefuzz::minimizer {

class Lab;

struct Blame {
  std::string stage{};     ///< Empty if nothing is known.
  bool in_kernel = false;  ///< It fails without the compiler too.
  std::string kind{};      ///< Of the steps: `lowering`, `optimizer`, ...
  /// With these skipped the case passes. More than one means that each has the fault.
  std::vector<std::string> steps{};
  std::string evidence{};
  std::string sound_backend{};  ///< The last of PyTorch's back ends on which the case passes.

  /// Whether a step handles a single op, and so says as much as a reduced graph does.
  bool is_of_one_op() const { return kind == "lowering" || kind == "decomposition"; }
  /// Without the part of Inductor that a pass belongs to, which `kind` gives.
  std::vector<std::string> plain_steps() const;
  std::string str() const;
};

// `target` is its name.
bool is_torch_compile(std::string_view target);
Blame find_blame(Lab& lab, std::string_view target);

/// Has the worker write the code that the compiler generates into `folder`, if it can. False if the failure does not
/// show in such a run, which bypasses the compiler's caches.
bool record(Lab& lab, const std::filesystem::path& folder);

/// In that folder.
inline constexpr std::string_view steps_file = "steps";

}  // namespace shapefuzz::minimizer
