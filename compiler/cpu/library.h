// What the runtime does outside generated code.
#pragma once

#include <functional>
#include <span>

#include "ir/dtype.h"
#include "ir/shape.h"

namespace shapefuzz::compiler::cpu {

int64_t count_true(std::span<const std::byte> mask);
void list_true(std::span<const std::byte> mask, const Shape& shape, int64_t* coordinates);

/// As the step Sort describes.
void sort_rows(const std::byte* keys, DType dtype, const Shape& shape, bool descending, int64_t* order);

struct Matrices {
  float* data;
  Layout layout;
};

/// As the step MatrixProduct describes, on the calling thread.
void multiply(Matrices left, Matrices right, Matrices result);

/// Calls `work(thread, threads)` on each thread of a team, and throws what any of them throws.
void in_parallel(int threads, const std::function<void(int, int)>& work);

}  // namespace shapefuzz::compiler::cpu
