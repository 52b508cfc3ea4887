#include "reference/ops/families.h"

namespace shapefuzz::reference {
namespace {

void binary_cross_entropy(Evaluation& op) {
  for (const int param : {0, 1}) {
    for (const Element& element : op.tensor(param).elements()) {
      const Interval x = element.real();
      if (x.is_nan() || x.hi < 0 || x.lo > 1)
        invalid("`{}` must lie between 0 and 1", op.node().op->params[param].name);
      if (x.lo < 0 || x.hi > 1) throw Undecidable("a probability may not lie between 0 and 1");
    }
  }
  op.expand();
}

/// PyTorch's kernel adds up the losses and the weights of a half type in that type, where `sum` would use f32.
void classification_loss(Evaluation& op) {
  Frame& frame = op.frame();
  const Region& expansion = *op.node().expansion;
  for (const Node& step : expansion.nodes) {
    frame.run(step);
    if (step.op->name != "sum" || !step.operands[1].is<None>() || !is_half(step.result_dtype)) continue;
    Sum sum(step.result_dtype);
    for (const Element& element : frame[step.operands[0].as<ValueId>()].elements()) sum.add(element.real());
    frame[step.results[0]].assign({sum.total()});
  }
  op.result(frame[expansion.outputs[0]].elements());
}

}  // namespace

void add_losses(Evaluators& table) {
  table.add("binary_cross_entropy", binary_cross_entropy);
  table.add({"nll_loss", "cross_entropy"}, classification_loss);
}

}  // namespace shapefuzz::reference
