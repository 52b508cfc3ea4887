#include "reference/ops/families.h"

namespace shapefuzz::reference {
namespace {

void branch(Evaluation& op) {
  const Range condition = truth(op.dtype(0), op.tensor(0).elements().front());
  if (condition == undecided) throw Undecidable("a branch depends on a value that is not exact");
  const Region& taken = op.node().regions[condition == yes ? 0 : 1];
  op.frame().run(taken);
  for (const ValueId output : taken.outputs) op.result(op.frame()[output]);
}

}  // namespace

void add_control(Evaluators& table) { table.add("if", branch); }

}  // namespace shapefuzz::reference
