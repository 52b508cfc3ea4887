#include "reference/ops/families.h"

namespace shapefuzz::reference {
namespace {

Evaluator full(int value_param) {
  return [value_param](Evaluation& op) {
    op.result(Elements(element_count(op.result_shape()), op.stored_number(value_param, op.compute_dtype())));
  };
}

void arange(Evaluation& op) {
  Elements elements(element_count(op.result_shape()));
  for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = convert(Range{i, i}, DType::i64, op.compute_dtype());
  op.result(std::move(elements));
}

/// Gives `value`, which describes the layout of the first operand, if PyTorch promises that layout.
void layout_fact(Evaluation& op, int64_t value, bool matters) {
  const Tensor input = op.tensor(0);
  if (!matters || !input.storage->layout_is_certain || input.storage->kin || input.layout.count() == 0)
    throw Undecidable("a result depends on a layout that PyTorch does not promise");
  op.result({Range{value, value}});
}

void stride(Evaluation& op) {
  const Layout layout = op.tensor(0).layout;
  layout_fact(op, layout.strides[op.axis(1)], layout.shape[op.axis(1)] > 1);
}

}  // namespace

void add_creation(Evaluators& table) {
  table.add("full", full(1));
  table.add("new_full", full(2));
  table.add("arange", arange);
  table.add("sym_stride", stride);
  table.add("sym_storage_offset", [](Evaluation& op) { layout_fact(op, op.tensor(0).layout.offset, true); });
  table.add("item", [](Evaluation& op) { op.result(op.tensor(0).elements()); });
}

}  // namespace shapefuzz::reference
