// Gradients of the losses for which PyTorch's formula rounds, or ends, otherwise than that of the expansion.
#include "ir/gradient/rules.h"

namespace shapefuzz::gradient {
namespace {

using Op = const Backward&;

/// The gradient of each element's loss before it is weighted and reduced.
Term per_element(Op op) {
  const Term g = op.text(3) == "mean" ? op.g() / product(op.dims(0)) : op.g();
  return op.has(2) ? g * op.term(2) : g;
}

void binary_cross_entropy(Op op) {
  constexpr double least_variance = 1e-12F;  // An f32 constant, even for f64.
  const Term g = per_element(op);
  const Term x = op.x();
  if (op.wants(0)) op.give(0, loosely(g * (x - op.y()) / ((1 - x) * x)("clamp", least_variance)));
  if (op.wants(1)) op.give(1, loosely(-g * x("logit")));
}

void binary_cross_entropy_with_logits(Op op) {
  const Term g = per_element(op);
  const Term x = op.term(0);
  const Term target = op.term(1);
  const Term positive = op.has(4) ? op.term(4) * target : target;
  const Term share = op.has(4) ? (positive + 1 - target) * x("sigmoid") : x("sigmoid");
  if (op.wants(0)) op.give(0, loosely_where_finite(g * (share - positive), x));
  if (!op.wants(1)) return;
  op.give(1, loosely_where_finite(g * (op.has(4) ? (-x)("logsigmoid") - (op.term(4) * x("logsigmoid")) : -x), x));
}

}  // namespace

void add_losses(Rules& table) {
  table.add("binary_cross_entropy", binary_cross_entropy);
  table.add("binary_cross_entropy_with_logits", binary_cross_entropy_with_logits);
}

}  // namespace shapefuzz::gradient
