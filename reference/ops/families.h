// The evaluators, one file for each family of ops.
#pragma once

#include "reference/frame.h"
#include "reference/integer.h"
#include "reference/real.h"

namespace shapefuzz::reference {

using Evaluators = OpTable<Evaluator>;

void add_pointwise(Evaluators& table);
void add_reductions(Evaluators& table);
void add_affine(Evaluators& table);
void add_order(Evaluators& table);
void add_losses(Evaluators& table);
void add_views(Evaluators& table);
void add_creation(Evaluators& table);
void add_indexing(Evaluators& table);
void add_scattering(Evaluators& table);
void add_network(Evaluators& table);
void add_normalization(Evaluators& table);
void add_linear_algebra(Evaluators& table);
void add_control(Evaluators& table);

/// Calls `use(arithmetic, set)` with the arithmetic of the compute dtype. `set` turns an Element into its kind of set.
template <class Use>
void with_arithmetic(const Evaluation& op, Use use) {
  if (is_float(op.compute_dtype()))
    use(Reals(op.compute_dtype(), op.frame().profile()), [](Element element) { return element.real(); });
  else
    use(Integers(op.compute_dtype()), [](Element element) { return element.integer(); });
}

}  // namespace shapefuzz::reference
