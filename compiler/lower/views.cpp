#include "ir/ops/views.h"

#include "compiler/lower/lowering.h"

namespace shapefuzz::compiler {
namespace {

void remap(Lowering& op, std::function<Index(const Index&)> source_index) {
  op.result(reindex(op.tensor(0), op.result_dims(), std::move(source_index)));
}

void reshape(Lowering& op) {
  if (op.memory_is_observable() && !reshape_view(op.tensor(0), op.result_dims()))
    throw Unsupported("a view that merges axes of unknown strides cannot be written or returned as an alias");
  op.result(op.reshape(op.tensor(0), op.result_dims()));
}

void permute(Lowering& op) {
  remap(op, [order = op.axes(1)](const Index& index) {
    Index source(index.size());
    for (size_t axis = 0; axis < index.size(); ++axis) source[order[axis]] = index[axis];
    return source;
  });
}

void transpose(Lowering& op) {
  remap(op, [a = op.axis(1), b = op.axis(2)](Index index) {
    if (a != b) std::swap(index[a], index[b]);
    return index;
  });
}

void slice(Lowering& op) {
  remap(op, [axis = op.axis(1), start = ops::first_index(op), step = op.constant(4)](Index index) {
    index[axis] = Affine{start} + (index[axis] * step);
    return index;
  });
}

void select(Lowering& op) {
  remap(op, [axis = op.axis(1), position = ops::first_index(op)](Index index) {
    index.insert(index.begin() + axis, {position});
    return index;
  });
}

}  // namespace

void add_views(Lowerings& table) {
  table.add({"view", "reshape", "flatten", "unsqueeze", "squeeze"}, reshape);
  table.add({"alias", "contiguous"}, [](Lowering& op) { op.result(op.tensor(0)); });
  table.add("expand", [](Lowering& op) { op.result(broadcast(op.tensor(0), op.result_dims())); });
  table.add("permute", permute);
  table.add("transpose", transpose);
  table.add("slice", slice);
  table.add("select", select);
}

}  // namespace shapefuzz::compiler
