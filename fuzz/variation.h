// Small changes to one node. They turn a motif into its near miss, and a case into its mutant.
#pragma once

#include "fuzz/draft.h"

namespace shapefuzz::fuzz {

/// `node` as a function, a method or an operator: any of those that it has.
Node respelled(Random& random, Node node);

/// `node`, which has been checked, with a like op, its operands in another order, or one operand changed. The draft may
/// gain inputs for it, and may still refuse it. Nothing if the node has nothing to change.
std::optional<Node> varied(Draft& draft, Node node);

}  // namespace shapefuzz::fuzz
