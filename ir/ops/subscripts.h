// The rules of indexing that reads and stores have in common.
#pragma once

#include "ir/infer.h"

namespace shapefuzz::ops {

/// The third operand, an index as `gather` takes it, must lie within `param` along every axis but `free_axis`.
void require_index_fits(Inference& in, int param, int free_axis);

/// Advanced indexing: `x[...]` with the list that is the second operand. `x` has the dims of the first.
Term subscripted(Inference& in, const Term& x);

}  // namespace shapefuzz::ops
