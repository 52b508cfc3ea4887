// The steps that are the same for every program, and so are compiled ahead of time.
#pragma once

#include <functional>

#include "ir/shape.h"

namespace shapefuzz::compiler::cpu {

int64_t count_true(std::span<const std::byte> mask);
/// Writes one row of coordinates for each true element of a row-major mask.
void list_true(std::span<const std::byte> mask, const Shape& shape, int64_t* coordinates);

/// Multiplies two stacks of matrices into a contiguous one.
void multiply(const float* left, const Layout& left_layout, const float* right, const Layout& right_layout,
              float* result, int threads);

/// Calls `work(thread, threads)` on each of up to `threads` OpenMP threads, and waits for them. It must not throw.
void in_parallel(int threads, const std::function<void(int, int)>& work);

}  // namespace shapefuzz::compiler::cpu
