// Sharing out the loops of kernels and products among threads and tiles.
#pragma once

#include <functional>
#include <memory>

#include "compiler/cpu/kernel.h"
#include "ir/shape.h"

namespace shapefuzz::compiler::cpu {

/// Memory that starts at a cache line and holds anything.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(int64_t bytes) : data_(static_cast<std::byte*>(::operator new(bytes, alignment))) {}

  std::byte* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t alignment{64};
  struct Free {
    void operator()(std::byte* data) const { ::operator delete(data, alignment); }
  };

  std::unique_ptr<std::byte, Free> data_;
};

/// A kernel or a product whose sizes are known. It can run any box of its parallel loops.
struct Task {
  Shape extents;
  std::vector<BufferId> buffers;
  std::vector<std::byte*> pointers{};  ///< One for each of `buffers`.
  double depth = 1;                    ///< Roughly the work in one iteration of the parallel loops.
  bool is_serial = false;
  bool packs = false;  ///< Each run first rearranges an operand, which only many rows pay for.
  std::function<void(std::byte* const*, const Span*)> run;
};

Task kernel_task(const Kernel& kernel, const CompiledKernel& compiled, std::span<const int64_t> symbols);
Task product_task(Layout left, Layout right, Layout result, std::vector<BufferId> buffers);

void run(const Task& task, int threads);

/// A buffer of which only the current tile exists.
struct LocalBuffer {
  BufferId id;
  int64_t bytes;  ///< If it were whole.
};

/// Runs `tasks` in turn on each tile of `extents`, their first loops. `bytes` is what they write in all.
void run_tiled(std::span<const Task> tasks, const Shape& extents, std::span<const LocalBuffer> locals, int64_t bytes,
               int threads);

}  // namespace shapefuzz::compiler::cpu
