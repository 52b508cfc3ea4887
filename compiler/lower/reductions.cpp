#include "compiler/lower/lowering.h"

namespace shapefuzz::compiler {
namespace {

using Lower = std::function<void(Lowering&)>;

/// The first operand in the type that arithmetic is done in, so that no step inside an op rounds to a half type.
Tensor widened(Lowering& op) { return op.cast(op.converted(0), register_type(op.node().compute_dtype)); }

Tensor reduce(Lowering& op, Opcode combine, const Tensor& source) {
  return op.reduce(combine, source, op.reduced_axes(1));
}

/// Drops the reduced axes unless the node keeps them.
void finish(Lowering& op, const Tensor& kept, DType dtype) {
  const bool owned = kept->kind == Recipe::Kind::owner;
  const Tensor result = op.reshape(kept, op.result_dims());
  if (owned) result->kind = Recipe::Kind::owner;
  op.result(op.cast(result, dtype));
}

Lower plain(Opcode combine) {
  return [combine](Lowering& op) { finish(op, reduce(op, combine, widened(op)), op.node().compute_dtype); };
}

Lower logical(Opcode combine) {
  return [combine](Lowering& op) {
    finish(op, reduce(op, combine, op.cast(op.tensor(0), DType::boolean)), op.node().result_dtype);
  };
}

Dims reduced_dims(const Lowering& op) {
  const std::vector<bool> reduced = op.reduced_axes(1);
  Dims dims = op.dims(0);
  for (size_t axis = 0; axis < dims.size(); ++axis)
    if (!reduced[axis]) dims[axis] = 1;
  return dims;
}

void mean(Lowering& op) {
  const Tensor sum = reduce(op, Opcode::add, widened(op));
  const Tensor count =
      generate(DType::i64, {}, [count = product(reduced_dims(op))](Body& b, const Index&) { return b.index({count}); });
  finish(op, op.map(Opcode::div, sum, op.cast(count, sum->dtype)), op.node().compute_dtype);
}

/// The position is the least among those that hold the extreme value.
Lower extreme(Opcode combine, bool with_value) {
  return [=](Lowering& op) {
    // Computed once: vector and scalar math may differ in the last place, and then nothing would equal the extreme.
    const Tensor x = op.materialize(widened(op));
    const Tensor best = reduce(op, combine, x);
    const Dims span = reduced_dims(op);
    const Tensor position = generate(
        DType::i64, span,
        [strides = row_major_strides(span)](Body& b, const Index& index) { return b.index(dot(index, strides)); });
    const Tensor candidates = op.map(DType::i64, x->dims, {x, best, position}, [](Body& b, auto v) {
      const Ref is_nan = b.logical_not(b.apply(Opcode::equal, v[0], v[0]));
      return b.select(b.apply(Opcode::bit_or, b.apply(Opcode::equal, v[0], v[1]), is_nan), v[2], b.index({INT64_MAX}));
    });
    const Tensor first = reduce(op, Opcode::min, candidates);
    if (with_value) finish(op, best, op.node().compute_dtype);
    finish(op, first, DType::i64);
  };
}

Tensor apply_math(Lowering& op, std::string_view function, const Tensor& x) {
  return op.map(x->dtype, x->dims, {x}, [function](Body& b, auto v) { return b.math(function, v[0]); }, cheap);
}

Tensor centered(Lowering& op) {
  const Tensor x = widened(op);
  if (x->cost > cheap) op.materialize(x);
  return op.map(Opcode::sub, x, reduce(op, Opcode::max, x));
}

void softmax(Lowering& op) {
  const Tensor weights = op.materialize(apply_math(op, "exp", centered(op)));
  op.result(op.cast(op.map(Opcode::div, weights, reduce(op, Opcode::add, weights)), op.node().compute_dtype));
}

void log_softmax(Lowering& op) {
  const Tensor x = centered(op);
  const Tensor total = reduce(op, Opcode::add, apply_math(op, "exp", x));
  op.result(op.cast(op.map(Opcode::sub, x, apply_math(op, "log", total)), op.node().compute_dtype));
}

/// Each element is combined with the one before it, in order.
Lower scan(Opcode combine) {
  return [combine](Lowering& op) {
    const Tensor totals = op.copy(widened(op));
    if (totals->rank() > 0) {
      Placement window = placement_of(totals);
      const int axis = op.axis(1);
      window.dims[axis] = max(window.dims[axis] - 1, 0);
      const Tensor earlier = placed(totals->dtype, window);
      window.offset = window.strides[axis];
      const Tensor later = placed(totals->dtype, window);
      op.assign(later, op.map(combine, earlier, later), true);
    }
    op.result(op.cast(totals, op.node().compute_dtype));
  };
}

void sort(Lowering& op) {
  const Tensor x = op.reshape(op.materialize(op.tensor(0)), op.rank(0) == 0 ? Dims{1} : op.dims(0));
  const int axis = op.axis(1);
  const auto swapped = [&](const Tensor& tensor) {
    Dims dims = tensor->dims;
    std::swap(dims[axis], dims.back());
    return reindex(tensor, dims, [axis](Index index) {
      std::swap(index[axis], index.back());
      return index;
    });
  };
  const Tensor keys = op.copy(op.cast(swapped(x), is_float(x->dtype) ? DType::f64 : DType::i64));
  const Tensor rows = op.allocate(DType::i64, keys->dims);
  op.emit(Sort{placement_of(keys), placement_of(rows).buffer, op.flag(2)});
  const Tensor order = swapped(rows);
  const auto element = [x, order, axis](Body& b, Index index) {
    index[axis] = Affine::computed(order->element(b, index));
    return x->element(b, index);
  };
  for (const Tensor& result : {generate(x->dtype, x->dims, element, 3), order})
    op.result(op.reshape(result, op.result_dims()));
}

}  // namespace

void add_reductions(Lowerings& table) {
  table.add("sum", plain(Opcode::add));
  table.add("prod", plain(Opcode::mul));
  table.add("mean", mean);
  table.add("cumsum", scan(Opcode::add));
  table.add("cumprod", scan(Opcode::mul));
  table.add("sort", sort);
  table.add("amax", plain(Opcode::max));
  table.add("amin", plain(Opcode::min));
  table.add("argmax", extreme(Opcode::max, false));
  table.add("argmin", extreme(Opcode::min, false));
  table.add("max", extreme(Opcode::max, true));
  table.add("min", extreme(Opcode::min, true));
  table.add("any", logical(Opcode::max));
  table.add("all", logical(Opcode::min));
  table.add("softmax", softmax);
  table.add("log_softmax", log_softmax);
}

}  // namespace shapefuzz::compiler
