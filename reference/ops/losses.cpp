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

}  // namespace

void add_losses(Evaluators& table) { table.add("binary_cross_entropy", binary_cross_entropy); }

}  // namespace shapefuzz::reference
