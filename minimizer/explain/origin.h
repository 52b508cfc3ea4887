// Telling a fault from its symptoms, and one fault's forms from another's.
#pragma once

#include "minimizer/explain/lab.h"

namespace shapefuzz::minimizer {

/// A wrong value or shape can make any later op fail, each in a way of its own. Gives the shortest beginning of the
/// reduced case's forward pass that is already wrong, if there is one short of the whole.
std::optional<Minimized> earlier_fault(const Minimized& reduced, const Oracle& oracle);

/// Whether the case still fails alike with the op `other` in place of each `op`, both by `plain_name`. Ops that fail
/// on the same operands in the same way share the code that is at fault.
bool fails_with_other_op(Lab& lab, std::string_view op, std::string_view other);

}  // namespace shapefuzz::minimizer
