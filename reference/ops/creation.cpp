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

}  // namespace

void add_creation(Evaluators& table) {
  table.add("full", full(1));
  table.add("new_full", full(2));
  table.add("arange", arange);
  table.add("item", [](Evaluation& op) { op.result(op.tensor(0).elements()); });
}

}  // namespace shapefuzz::reference
