#pragma once

#include "ir/graph.h"

namespace shapefuzz {

/// A primitive expands for the options that its own rules do not know, such as the `alpha` of `add`.
bool must_expand(const Node& node);

/// Replaces each composite node by its expansion, unless `keep` says otherwise, and each `out=` form by the plain op
/// and a `copy_`. The ids of results stay the same.
void inline_composites(Graph& graph, const std::function<bool(const Node&)>& keep);

}  // namespace shapefuzz
