#pragma once

#include "targets/target.h"

namespace shapefuzz::targets {

// Each gives null for a name that is not its own.
std::unique_ptr<Target> make_graph_target(const TargetSpec& spec);
std::unique_ptr<Target> make_torch_target(const TargetSpec& spec);

/// Runs users' Python cases in the `--python` interpreter: compiled as `target` compiles, if it is one of PyTorch's.
Command case_worker(const Target& target);

bool is_cpu_option(std::string_view key);

}  // namespace shapefuzz::targets
