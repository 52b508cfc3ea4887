#pragma once

#include "ir/graph.h"

namespace shapefuzz {

/// Replaces each composite node by its expansion, unless `keep` says otherwise, and each `out=` form by the plain op
/// and a `copy_`. The ids of results stay the same.
void inline_composites(Graph& graph, const std::function<bool(const Node&)>& keep);

}  // namespace shapefuzz
