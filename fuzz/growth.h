// Adding ops to a draft, one at a time.
#pragma once

#include "fuzz/draft.h"

namespace shapefuzz::fuzz {

enum class Writing : uint8_t { never, sometimes, always };

/// An op that the draft allows, by the weights of its style. With `accept`, null if none that passes it came up.
const OpRecord* some_op(Draft& draft, const std::function<bool(const OpRecord&)>& accept = nullptr);

/// Adds a node of `op` and what its operands need, or else nothing. If `subject` is given, the node reads it, and if it
/// `always` writes, it writes to it.
bool add_op(Draft& draft, const OpRecord& op, std::optional<ValueId> subject = {},
            Writing writing = Writing::sometimes);

/// Fills the draft's room with ops, motifs and control flow. False if nothing more would fit.
bool grow(Draft& draft);

}  // namespace shapefuzz::fuzz
