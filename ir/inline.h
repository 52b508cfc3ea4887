#pragma once

#include "ir/graph.h"

namespace shapefuzz {

/// A primitive expands for the options that its own rules do not know, such as the `alpha` of `add`.
bool must_expand(const Node& node);

/// Spells out the casts of autocast, which it turns off, and the updates of running statistics as nodes of their own.
void unwrap(Graph& graph);

/// Unwraps, and replaces each composite node by its expansion, unless `keep` says otherwise, and each `out=` form by
/// the plain op and a `copy_`. The ids of results stay the same.
void inline_composites(Graph& graph, const std::function<bool(const Node&)>& keep);

}  // namespace shapefuzz
