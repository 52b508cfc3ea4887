// PyTorch's autocast on the CPU: which ops have their float operands cast, and to what.
#pragma once

#include "ir/op.h"

namespace shapefuzz {

/// Autocast leaves integers and f64 alone.
bool is_castable(const Type& type);

/// The dtype that autocast to `half` casts the operands of `node` to, if the op is one that it handles. Throws
/// InvalidProgram where autocast raises an error.
std::optional<DType> autocast_target(const NodeView& node, DType half);

}  // namespace shapefuzz
