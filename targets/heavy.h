// Cases that are too large for the reference, which holds 16 bytes for each element of every value. A target's
// baseline judges them instead.
#pragma once

#include "targets/transcript.h"

namespace shapefuzz::targets {

inline constexpr std::string_view heavy_reason = "the case is too large for the reference";

bool is_heavy(const Case& test);
/// Whether the reference, though it can run the case, takes far longer than a baseline does.
bool is_large(const Case& test);

/// Empties the last `count` values of each reply. A heavy case's weights are not checked for stray writes.
void forget_state(Transcript& transcript, size_t count);

}  // namespace shapefuzz::targets
