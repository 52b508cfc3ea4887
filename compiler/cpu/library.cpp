#include "compiler/cpu/library.h"

#include <dnnl.h>

#include <algorithm>

#include "ir/error.h"

// libgomp's entry points. Clang's own OpenMP support would bring in libomp as a second runtime.
extern "C" {
// NOLINTNEXTLINE(readability-identifier-naming)
void GOMP_parallel(void (*work)(void*), void* data, unsigned threads, unsigned flags);
int omp_get_thread_num();
int omp_get_num_threads();
void omp_set_num_threads(int threads);
}

namespace shapefuzz::compiler::cpu {
namespace {

struct BlasMatrix {
  char transposed;
  int64_t leading;
  std::vector<int64_t> starts;
};

BlasMatrix describe(const Layout& layout) {
  const int64_t rows = layout.shape.end()[-2];
  const int64_t columns = layout.shape.back();
  const int64_t row_stride = layout.strides.end()[-2];
  const bool by_rows = layout.strides.back() == 1 && row_stride >= columns;
  BlasMatrix matrix{by_rows ? 'N' : 'T', by_rows ? row_stride : std::max(layout.strides.back(), rows), {}};
  const Layout batch{{layout.shape.begin(), layout.shape.end() - 2}, layout.strides, layout.offset};
  batch.for_each_position([&](int64_t start) { matrix.starts.push_back(start); });
  return matrix;
}

}  // namespace

int64_t count_true(std::span<const std::byte> mask) {
  return std::ssize(mask) - std::ranges::count(mask, std::byte{0});
}

void list_true(std::span<const std::byte> mask, const Shape& shape, int64_t* coordinates) {
  if (shape.empty()) return;
  Shape index(shape.size());
  for (const std::byte element : mask) {
    if (element != std::byte{0}) coordinates = std::ranges::copy(index, coordinates).out;
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

void multiply(const float* left, const Layout& left_layout, const float* right, const Layout& right_layout,
              float* result, int threads) {
  const int64_t rows = left_layout.shape.end()[-2];
  const int64_t depth = left_layout.shape.back();
  const int64_t columns = right_layout.shape.back();
  const BlasMatrix a = describe(left_layout);
  const BlasMatrix b = describe(right_layout);
  if (rows * columns * depth == 0) {
    std::fill_n(result, rows * columns * std::ssize(a.starts), 0.0F);
    return;
  }
  omp_set_num_threads(threads);
  for (size_t i = 0; i < a.starts.size(); ++i, result += rows * columns) {
    const dnnl_status_t status = dnnl_sgemm(a.transposed, b.transposed, rows, columns, depth, 1, left + a.starts[i],
                                            a.leading, right + b.starts[i], b.leading, 0, result, columns);
    if (status != dnnl_success) fail<std::runtime_error>("dnnl_sgemm failed with status {}", static_cast<int>(status));
  }
}

void in_parallel(int threads, const std::function<void(int, int)>& work) {
  auto run = [&] { work(omp_get_thread_num(), omp_get_num_threads()); };
  GOMP_parallel([](void* data) { (*static_cast<decltype(run)*>(data))(); }, &run, threads, 0);
}

}  // namespace shapefuzz::compiler::cpu
