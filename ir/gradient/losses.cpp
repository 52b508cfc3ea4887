// Gradients of the losses for which PyTorch's formula rounds, or ends, otherwise than that of the expansion.
#include "ir/gradient/rules.h"

namespace shapefuzz::gradient {
namespace {

using Op = const Backward&;

/// Gives an operand its gradient, from the slope of each element's loss before that is weighted and reduced.
void give(Op op, int param, const Term& slope) {
  Term gradient = op.g() * slope;
  if (op.has(2)) gradient = gradient * op.term(2);
  if (op.text(3) == "mean") gradient = gradient / product(op.dims(0));
  op.give(param, loosely_where_finite(gradient, op.term(0)));
}

void binary_cross_entropy(Op op) {
  constexpr double least_variance = 1e-12F;  // An f32 constant, even for f64.
  const Term x = op.x();
  if (op.wants(0)) give(op, 0, (x - op.y()) / ((1 - x) * x)("clamp", least_variance));
  if (op.wants(1)) give(op, 1, -x("logit"));
}

void binary_cross_entropy_with_logits(Op op) {
  const Term x = op.term(0);
  const Term target = op.term(1);
  const Term positive = op.has(4) ? op.term(4) * target : target;
  const Term share = op.has(4) ? (positive + 1 - target) * x("sigmoid") : x("sigmoid");
  if (op.wants(0)) give(op, 0, share - positive);
  if (op.wants(1)) give(op, 1, op.has(4) ? (-x)("logsigmoid") - (op.term(4) * x("logsigmoid")) : -x);
}

}  // namespace

void add_losses(Rules& table) {
  table.add("binary_cross_entropy", binary_cross_entropy);
  table.add("binary_cross_entropy_with_logits", binary_cross_entropy_with_logits);
}

}  // namespace shapefuzz::gradient
