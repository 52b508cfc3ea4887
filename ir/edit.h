// Edits to graphs and cases. Those that can change a type leave it to the caller to `verify`.
#pragma once

#include "ir/case.h"

namespace shapefuzz {

/// Makes `node` read `replacement(id)` wherever it reads `id`. An integer must be replaced by an Expr.
void rewrite_uses(const Graph& graph, Node& node, const std::function<Operand(ValueId)>& replacement);

/// Makes every reader of `id` read `replacement`. An output is dropped if `replacement` does not name a value.
void replace_uses(Graph& graph, ValueId id, const Operand& replacement);

/// Visits what `node` reads, and the sizes that the types of opaque results in it mention.
void for_each_dependency(const Graph& graph, const Node& node, const std::function<void(ValueId)>& visit);

/// Whether `node` or one nested in it may write.
bool writes_anywhere(const Node& node);

/// Removes the nodes that nothing observable depends on, nested ones included.
void remove_dead_nodes(Graph& graph);

/// Removes unread inputs and state, with their data. A size that no input shows any more becomes an `int` input.
void remove_unused_inputs(Case& test);

/// Names values in order: sizes `s0`, inputs `x0`, state `w0`, results `v0`, data-dependent sizes `u0`.
void rename_values(Graph& graph);

/// The storages that some node writes to, indexed by ValueId.
std::vector<bool> written_storages(const Graph& graph);

}  // namespace shapefuzz
