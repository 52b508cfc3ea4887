#include "compiler/cpu/library.h"

#include <dnnl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <numeric>

#include "ir/error.h"

// libgomp's entry points. Clang's own OpenMP support would bring in libomp as a second runtime.
extern "C" {
// NOLINTNEXTLINE(readability-identifier-naming)
void GOMP_parallel(void (*work)(void*), void* data, unsigned threads, unsigned flags);
int omp_get_thread_num();
int omp_get_num_threads();
int omp_get_max_threads();
void omp_set_num_threads(int threads);
}

namespace shapefuzz::compiler::cpu {
namespace {

struct BlasMatrix {
  char transposed;
  int64_t leading;

  explicit BlasMatrix(const Layout& layout) {
    const int64_t row_stride = layout.strides.end()[-2];
    const bool by_rows = layout.strides.back() == 1 && row_stride >= layout.shape.back();
    transposed = by_rows ? 'N' : 'T';
    leading = by_rows ? row_stride : std::max(layout.strides.back(), layout.shape.end()[-2]);
  }
};

/// A batch that shares its right operand is one taller product, if its rows follow on from each other.
void fold_batch(Layout& left, Layout& right, Layout& result) {
  const auto continues = [](const Layout& matrices) {
    return matrices.strides.end()[-3] == matrices.strides.end()[-2] * matrices.shape.end()[-2];
  };
  while (left.rank() > 2 && right.strides.end()[-3] == 0 && BlasMatrix(left).transposed == 'N' && continues(left) &&
         continues(result)) {
    for (Layout* matrices : {&left, &result}) matrices->shape.end()[-2] *= matrices->shape.end()[-3];
    for (Layout* matrices : {&left, &right, &result})
      for (Shape* axes : {&matrices->shape, &matrices->strides}) axes->erase(axes->end() - 3);
  }
}

std::vector<int64_t> batch_starts(const Layout& layout) {
  std::vector<int64_t> starts;
  const Layout batch{{layout.shape.begin(), layout.shape.end() - 2}, layout.strides, layout.offset};
  batch.for_each_position([&](int64_t start) { starts.push_back(start); });
  return starts;
}

template <class Key>
void sort_keys(std::span<const Key> keys, int64_t length, bool descending, int64_t* order) {
  const auto less = [](Key a, Key b) { return a < b || (!std::isnan(a) && std::isnan(b)); };
  for (; !keys.empty(); keys = keys.subspan(length), order += length) {
    std::iota(order, order + length, 0);
    std::sort(order, order + length, [&](int64_t a, int64_t b) {
      if (less(keys[a], keys[b])) return !descending;
      return less(keys[b], keys[a]) ? descending : a < b;
    });
  }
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

void sort_rows(const std::byte* keys, DType dtype, const Shape& shape, bool descending, int64_t* order) {
  const auto count = static_cast<size_t>(element_count(shape));
  if (is_float(dtype))
    sort_keys(std::span(reinterpret_cast<const double*>(keys), count), shape.back(), descending, order);
  else
    sort_keys(std::span(reinterpret_cast<const int64_t*>(keys), count), shape.back(), descending, order);
}

void multiply(Matrices left, Matrices right, Matrices result) {
  if (left.layout.shape.back() == 0 || result.layout.count() == 0) {
    result.layout.for_each_position([&](int64_t position) { result.data[position] = 0; });
    return;
  }
  fold_batch(left.layout, right.layout, result.layout);
  const BlasMatrix a(left.layout);
  const BlasMatrix b(right.layout);
  const std::array starts{batch_starts(left.layout), batch_starts(right.layout), batch_starts(result.layout)};
  // The caller has shared out the work already.
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  dnnl_status_t status = dnnl_success;
  for (size_t i = 0; i < starts[0].size() && status == dnnl_success; ++i)
    status = dnnl_sgemm(a.transposed, b.transposed, result.layout.shape.end()[-2], result.layout.shape.back(),
                        left.layout.shape.back(), 1, left.data + starts[0][i], a.leading, right.data + starts[1][i],
                        b.leading, 0, result.data + starts[2][i], result.layout.strides.end()[-2]);
  omp_set_num_threads(threads);
  if (status != dnnl_success) fail<std::runtime_error>("dnnl_sgemm failed with status {}", static_cast<int>(status));
}

void in_parallel(int threads, const std::function<void(int, int)>& work) {
  std::mutex mutex;
  std::exception_ptr error;
  auto run = [&] {
    try {
      work(omp_get_thread_num(), omp_get_num_threads());
    } catch (...) {
      const std::scoped_lock lock(mutex);
      error = std::current_exception();
    }
  };
  GOMP_parallel([](void* data) { (*static_cast<decltype(run)*>(data))(); }, &run, threads, 0);
  if (error) std::rethrow_exception(error);
}

}  // namespace shapefuzz::compiler::cpu
