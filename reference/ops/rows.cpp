#include "reference/ops/rows.h"

namespace shapefuzz::reference {
namespace {

Tensor first_operand(const Evaluation& op) {
  Tensor given = op.tensor(0);
  if (given.dtype == op.compute_dtype()) return given;
  return Tensor::dense(op.compute_dtype(), given.shape(), op.read(0, op.compute_dtype(), given.shape()));
}

}  // namespace

Rows::Rows(const Tensor& tensor, const std::vector<bool>& reduced) : shape_(tensor.shape()) {
  for (const bool last : {false, true}) {
    for (int axis = 0; axis < std::ssize(shape_); ++axis) {
      if (reduced[axis] != last) continue;
      order_.push_back(axis);
      (last ? length_ : count_) *= shape_[axis];
    }
  }
  elements_ = tensor.permuted(order_).elements();
}

Rows::Rows(const Evaluation& op) : Rows(first_operand(op), op.reduced_axes(1)) {}

Elements Rows::in_first_order() const {
  const Tensor result = Tensor::dense({}, shape_, Elements(elements_.size()));
  result.permuted(order_).assign(elements_);
  return std::move(result.storage->elements);
}

}  // namespace shapefuzz::reference
