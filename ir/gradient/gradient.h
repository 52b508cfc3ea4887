// Reverse-mode differentiation, as a transformation of the graph.
#pragma once

#include "ir/case.h"

namespace shapefuzz {

/// The graph with one more output for each of `graph.differentiated()`: its gradient. Nothing in the result requires
/// gradients. Each float output is seeded with 1, 2, 3, 1, 2, 3, ... in row-major order, so that an element's gradient
/// going to the wrong place shows. Where PyTorch leaves a gradient undefined, it is zero.
///
/// Throws Unsupported for what cannot be differentiated, and InvalidProgram for what PyTorch refuses to.
Graph with_gradients(const Case& test);

bool has_gradient_rule(const OpRecord& op);

}  // namespace shapefuzz
