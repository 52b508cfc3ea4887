#pragma once

#include "compiler/loops/program.h"

namespace shapefuzz::compiler {

/// Throws Unsupported for an op without a lowering. With `fuse` off, every op gets kernels of its own.
Program lower(const Graph& graph, bool fuse);

bool has_lowering(const OpRecord& op);
/// By a lowering of its own, or through its expansion.
bool can_lower(const Node& node);

}  // namespace shapefuzz::compiler
