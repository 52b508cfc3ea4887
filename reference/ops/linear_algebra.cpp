#include "reference/dot_products.h"
#include "reference/ops/families.h"

namespace shapefuzz::reference {
namespace {

/// An operand as a stack of matrices whose rows run along the contracted axis.
Tensor as_rows(Tensor operand, bool transpose) {
  Layout& layout = operand.layout;
  if (layout.rank() == 1) {
    layout.shape.insert(layout.shape.begin(), 1);
    layout.strides.insert(layout.strides.begin(), 0);
  } else if (transpose) {
    std::swap(layout.shape.back(), layout.shape[layout.rank() - 2]);
    std::swap(layout.strides.back(), layout.strides[layout.rank() - 2]);
  }
  return operand;
}

void matmul(Evaluation& op) {
  const Tensor left = as_rows(op.tensor(0), false);
  const Tensor right = as_rows(op.tensor(1), true);
  const int64_t rows = left.shape().rbegin()[1];
  const int64_t columns = right.shape().rbegin()[1];
  const int64_t depth = left.shape().back();

  Shape batch = op.result_shape();
  Elements result(element_count(batch));
  batch.resize(std::max(left.layout.rank(), right.layout.rank()) - 2);
  const auto stacked = [&](const Tensor& operand, int64_t count) {
    Shape shape = batch;
    shape.insert(shape.end(), {count, depth});
    return operand.broadcast_to(shape).elements();
  };
  const Elements a = stacked(left, rows);
  const Elements b = stacked(right, columns);
  for (int64_t i = 0; i * rows * columns < std::ssize(result); ++i) {
    const auto part = [i](auto& all, int64_t size) { return std::span(all).subspan(i * size, size); };
    dot_products(part(a, rows * depth), part(b, columns * depth), depth, op.dtype(0), op.frame().profile(),
                 part(result, rows * columns));
  }
  op.result(std::move(result));
}

}  // namespace

void add_linear_algebra(Evaluators& table) { table.add("matmul", matmul); }

}  // namespace shapefuzz::reference
