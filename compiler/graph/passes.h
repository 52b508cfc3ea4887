// Passes over the graph, once its composite ops are inlined. compiler/pipeline.cpp gives their order.
#pragma once

#include "compiler/rewrites.h"
#include "ir/graph.h"

namespace shapefuzz::compiler {

/// Applies algebraic rules, and folds integer constants. No rule changes a NaN or the sign of a zero.
void simplify(Graph& graph, Rewrites& rewrites);

/// Computes equal nodes once.
void merge_common_nodes(Graph& graph, Rewrites& rewrites);

}  // namespace shapefuzz::compiler
