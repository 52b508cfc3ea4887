#pragma once

#include "ir/op.h"

namespace shapefuzz::ops {

/// Where a `slice` or `select` node starts along its axis, counted from the front and clamped as Python does.
Expr first_index(const NodeView& node);

}  // namespace shapefuzz::ops
