#pragma once

#include "compiler/loops/program.h"

namespace shapefuzz::compiler {

/// Throws Unsupported for an op without a lowering. With `fuse` off, every op gets kernels of its own.
Program lower(const Graph& graph, bool fuse);

bool has_lowering(const OpRecord& op);

}  // namespace shapefuzz::compiler
