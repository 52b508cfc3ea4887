#pragma once

#include "ir/infer.h"

namespace shapefuzz::ops {

/// Where a `slice` or `select` node starts along its axis, counted from the front and clamped as Python does.
Expr first_index(const NodeView& node);

/// `shape` with its `-1` worked out. It must have as many elements as `from`.
Dims reshaped_dims(Inference& in, const Dims& from, Dims shape);

}  // namespace shapefuzz::ops
