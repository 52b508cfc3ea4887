// Several nodes at once, in the arrangements that compilers rewrite or have to reason about. Each function says whether
// it added any node. A motif that stops halfway stays, since that is a near miss too.
#pragma once

#include "fuzz/draft.h"

namespace shapefuzz::fuzz {

/// A pattern that compilers match, such as attention or a norm written out, with slips.
bool add_fusion(Draft& draft);
/// Nodes that change nothing, with slips. Gives their result.
std::optional<ValueId> add_identity(Draft& draft, std::optional<ValueId> subject = {});
/// Ops of given kinds, each on the result of the one before.
bool add_chain(Draft& draft);
/// Reads and writes of the same memory, in an order that matters.
bool add_hazard(Draft& draft);
/// A branch, a loop, a graph break or a module attribute.
bool add_control_flow(Draft& draft);

/// Adds one of the space-separated `ops`, and gives its result. A word may also be `*` for any op, `*FAMILY`, or the
/// name of one of ONNX's own forms.
std::optional<ValueId> add_one_of(Draft& draft, std::string_view ops, std::optional<ValueId> subject);

}  // namespace shapefuzz::fuzz
