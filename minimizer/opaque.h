// Ops that the IR has no record for. Only the target's baseline knows what they give.
#pragma once

#include "minimizer/minimize.h"

namespace shapefuzz::minimizer {

/// A case of one call that applies `node` to `operand(id)` for each value that it reads, and returns its results.
Case on_its_own(const Graph& graph, const Node& node, const std::function<Datum(ValueId)>& operand);

/// Gives the opaque nodes of `edited`, which was made from `parent`, the types that they have now. Throws
/// InvalidProgram if one has operands that it was never seen to take, and `baseline` refuses them or cannot be asked.
void retype_opaque(Case& edited, const Case& parent, const Baseline& baseline);

}  // namespace shapefuzz::minimizer
