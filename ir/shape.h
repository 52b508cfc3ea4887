// Concrete shapes and strided addressing.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/expr.h"

namespace shapefuzz {

using Shape = std::vector<int64_t>;

/// Throws InvalidProgram for a negative size, or for more elements than the limit.
int64_t element_count(std::span<const int64_t> shape);
Shape evaluate(const Dims& dims, std::span<const int64_t> symbols);
/// The coordinates of the element that is `position`th in row-major order.
Shape coordinates(int64_t position, const Shape& shape);

/// Where a tensor's elements lie in its storage, counted in elements.
struct Layout {
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  static Layout row_major(Shape shape);

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return element_count(shape); }
  /// One past the last element.
  int64_t extent() const;
  /// As in PyTorch, the strides of axes of size 1 and of empty tensors do not matter.
  bool is_contiguous() const;
  bool operator==(const Layout&) const = default;

  /// Visits the position in storage of each element, in row-major order.
  template <class Visit>
  void for_each_position(Visit visit) const {
    if (count() > 0) walk(0, offset, visit);
  }

 private:
  template <class Visit>
  void walk(int axis, int64_t position, Visit& visit) const {
    if (axis == rank()) {
      visit(position);
    } else if (axis + 1 == rank()) {
      for (int64_t i = 0, size = shape[axis], stride = strides[axis]; i < size; ++i) visit(position + (i * stride));
    } else {
      for (int64_t i = 0; i < shape[axis]; ++i) walk(axis + 1, position + (i * strides[axis]), visit);
    }
  }
};

}  // namespace shapefuzz
