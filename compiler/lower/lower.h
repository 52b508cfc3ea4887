#pragma once

#include "compiler/loops/program.h"

namespace shapefuzz::compiler {

/// Throws Unsupported for an op without a lowering. With `fuse` off, every op gets kernels of its own.
Program lower(const Graph& graph, bool fuse);

bool has_lowering(const OpRecord& op);
/// These ops read where their operand lies, so it has to lie where PyTorch would have it.
bool reads_layout(const Node& node);

}  // namespace shapefuzz::compiler
