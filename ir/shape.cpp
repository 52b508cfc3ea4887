#include "ir/shape.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/error.h"
#include "ir/limits.h"

namespace shapefuzz {

int64_t element_count(std::span<const int64_t> shape) {
  // Sizes of 0 count as 1 towards the limit, since the other sizes still make up strides and loops.
  int64_t span = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) invalid("shape [{}] has a negative size", fmt::join(shape, ", "));
    empty |= size == 0;
    if (__builtin_mul_overflow(span, std::max<int64_t>(size, 1), &span) || span > limits::tensor_elements)
      invalid("shape [{}] is past the limit of {} elements", fmt::join(shape, ", "), limits::tensor_elements);
  }
  return empty ? 0 : span;
}

Shape evaluate(const Dims& dims, std::span<const int64_t> symbols) {
  Shape shape(dims.size());
  std::ranges::transform(dims, shape.begin(), [&](const Expr& dim) { return dim.evaluate(symbols); });
  return shape;
}

Shape coordinates(int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return index;
}

Layout Layout::row_major(Shape shape) {
  element_count(shape);
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  return {std::move(shape), std::move(strides)};
}

int64_t Layout::extent() const {
  if (count() == 0) return offset;
  int64_t last = offset;
  for (int axis = 0; axis < rank(); ++axis) last += (shape[axis] - 1) * strides[axis];
  return last + 1;
}

bool Layout::is_contiguous() const {
  int64_t expected = 1;
  for (int axis = rank(); axis-- > 0; expected *= shape[axis])
    if (shape[axis] != 1 && strides[axis] != expected) return count() == 0;
  return true;
}

}  // namespace shapefuzz
