#include "compiler/lower/lowering.h"

namespace shapefuzz::compiler {
namespace {

void arange(Lowering& op) {
  const Tensor counter =
      generate(DType::i64, op.result_dims(), [](Body& b, const Index& index) { return b.index(index[0]); });
  op.result(op.cast(counter, op.node().compute_dtype));
}

void item(Lowering& op) {
  const Tensor first = reindex(op.tensor(0), {}, [rank = op.rank(0)](const Index&) { return Index(rank); });
  const Tensor word = op.copy(op.cast(first, is_float(first->dtype) ? DType::f64 : DType::i64));
  op.emit(ReadScalar{placement_of(word).buffer, op.node().results[0]});
}

}  // namespace

void add_creation(Lowerings& table) {
  table.add("full", [](Lowering& op) { op.result(broadcast(op.converted(1), op.result_dims())); });
  table.add("new_full", [](Lowering& op) { op.result(broadcast(op.converted(2), op.result_dims())); });
  table.add("arange", arange);
  table.add("item", item);
}

}  // namespace shapefuzz::compiler
