#pragma once

#include "reference/frame.h"

namespace shapefuzz::reference {

using Row = std::span<Element>;

/// A tensor with its reduced axes last, so that each result has one row.
class Rows {
 public:
  Rows(const Tensor& tensor, const std::vector<bool>& reduced);
  /// The first operand in the compute dtype, along the axes that the second names.
  explicit Rows(const Evaluation& op);

  template <class Reduce>
  Elements reduce(Reduce reduce) {
    Elements results(count_);
    for (int64_t i = 0; i < count_; ++i) results[i] = reduce(row(i));
    return results;
  }

  template <class Visit>
  void for_each(Visit visit) {
    for (int64_t i = 0; i < count_; ++i) visit(row(i));
  }

  /// `update` changes each row in place. The result has the axes of the tensor.
  template <class Update>
  Elements transform(Update update) {
    for_each(update);
    return in_first_order();
  }

 private:
  Row row(int64_t index) { return Row(elements_).subspan(index * length_, length_); }
  Elements in_first_order() const;

  Shape shape_;
  std::vector<int> order_;
  Elements elements_;
  int64_t count_ = 1;
  int64_t length_ = 1;
};

}  // namespace shapefuzz::reference
