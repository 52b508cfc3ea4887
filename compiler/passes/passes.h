// Passes over the loop IR. compiler/pipeline.cpp gives their order.
#pragma once

#include "compiler/loops/program.h"

namespace shapefuzz::compiler {

/// Merges kernels that run over the same loops, passing values in registers instead of through memory.
void fuse_kernels(Program& program);

/// Removes the stores that nothing reads.
void remove_dead_stores(Program& program);

/// Merges neighboring loops that every address walks as one.
void collapse_loops(Program& program);

/// Picks the loop of each kernel that runs in vector lanes.
void choose_vector_loops(Program& program);

/// Frees each buffer after its last use.
void release_buffers(Program& program);

}  // namespace shapefuzz::compiler
