#include "compiler/cpu/tasks.h"

#include <algorithm>

#include "compiler/cpu/library.h"
#include "ir/error.h"

namespace shapefuzz::compiler::cpu {
namespace {

using Box = std::vector<Span>;

/// Below this much work, waking the threads costs more than they save.
constexpr double min_parallel_work = 1 << 15;
/// What the members of a tile write. With what they read, that stays near the first cache.
constexpr int64_t tile_bytes = 16 << 10;
constexpr int64_t min_packed_rows = 192;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

Span share(Span whole, int64_t part, int64_t parts) {
  const int64_t length = whole.end - whole.begin;
  return {whole.begin + (length * part / parts), whole.begin + (length * (part + 1) / parts)};
}

Box whole(const Shape& extents) {
  Box box;
  box.reserve(extents.size());
  for (const int64_t extent : extents) box.push_back({0, extent});
  return box;
}

double work_in(const Task& task, const Box& box) {
  double work = task.depth;
  for (const Span& span : box) work *= static_cast<double>(span.end - span.begin);
  return work;
}

void run_box(const Task& task, std::byte* const* pointers, const Box& box, int threads) {
  if (threads == 1 || task.is_serial || box.empty() || work_in(task, box) < min_parallel_work) {
    task.run(pointers, box.data());
    return;
  }
  // The outermost loop that divides about evenly keeps each thread's memory apart.
  const auto length = [&](const Span& span) { return std::min<int64_t>(span.end - span.begin, int64_t{8} * threads); };
  const auto loop = std::ranges::max_element(box, {}, length) - box.begin();
  in_parallel(threads, [&](int thread, int team) {
    Box own = box;
    own[loop] = share(box[loop], thread, team);
    task.run(pointers, own.data());
  });
}

/// Runs of consecutive rows that are boxes: one index of the loops before `loop`, a part of it, and all after it.
class Tiling {
 public:
  Tiling(const Shape& extents, int64_t rows_wanted) : extents_(&extents), loop_(extents.size() - 1) {
    for (; loop_ > 0 && inner_rows_ * extents[loop_] <= rows_wanted; --loop_) inner_rows_ *= extents[loop_];
    parts_ = std::max<int64_t>(extents[loop_] / divide_up(rows_wanted, inner_rows_), 1);
  }

  int64_t count() const { return element_count(std::span(*extents_).first(loop_)) * parts_; }
  int64_t most_rows() const { return divide_up((*extents_)[loop_], parts_) * inner_rows_; }

  /// Narrows `box` to a tile, and gives the tile's first row.
  int64_t narrow(Box& box, int64_t tile) const {
    int64_t outer = tile / parts_;
    box[loop_] = share({0, (*extents_)[loop_]}, tile % parts_, parts_);
    const int64_t first_row = ((outer * (*extents_)[loop_]) + box[loop_].begin) * inner_rows_;
    for (size_t i = loop_; i-- > 0; outer /= (*extents_)[i])
      box[i] = {outer % (*extents_)[i], (outer % (*extents_)[i]) + 1};
    return first_row;
  }

 private:
  const Shape* extents_;
  size_t loop_;
  int64_t inner_rows_ = 1;
  int64_t parts_;
};

/// Generated code carries no type for UBSan to check the call against.
__attribute__((no_sanitize("function"))) int32_t call(KernelFunction function, std::byte* const* buffers,
                                                      const int64_t* parameters, const Span* box) {
  return function(buffers, parameters, box);
}

}  // namespace

Task kernel_task(const Kernel& kernel, const CompiledKernel& compiled, std::span<const int64_t> symbols) {
  Task task{.extents = evaluate(kernel.extents, symbols),
            .buffers = compiled.signature.buffers,
            .is_serial = kernel.in_order,
            .run = [&, parameters = evaluate(compiled.signature.parameters, symbols)](std::byte* const* buffers,
                                                                                      const Span* box) {
              if (const int32_t failed = call(compiled.function, buffers, parameters.data(), box))
                invalid("{}", kernel.body[failed - 1].detail);
            }};
  for (; std::ssize(task.extents) > kernel.parallel_loops; task.extents.pop_back())
    task.depth *= static_cast<double>(task.extents.back());
  return task;
}

Task product_task(Layout left, Layout right, Layout result, std::vector<BufferId> buffers) {
  // A multiply-add in a library's product costs about an eighth of an element in a kernel.
  Task task{.extents = result.shape,
            .buffers = std::move(buffers),
            .depth = static_cast<double>(left.shape.back()) / 8,
            .packs = true,
            .run = {}};
  task.run = [layouts = std::array{std::move(left), std::move(right), std::move(result)}](std::byte* const* pointers,
                                                                                          const Span* box) {
    const int rank = layouts[2].rank();
    // Each operand lacks one of the result's last two axes, and has the inner one in its place.
    const auto part = [&](size_t operand, int inner_axis) {
      Matrices matrices{reinterpret_cast<float*>(pointers[operand]), layouts.at(operand)};
      for (int axis = 0; axis < rank; ++axis) {
        if (axis == inner_axis) continue;
        matrices.layout.offset += box[axis].begin * matrices.layout.strides[axis];
        matrices.layout.shape[axis] = box[axis].end - box[axis].begin;
      }
      return matrices;
    };
    multiply(part(0, rank - 1), part(1, rank - 2), part(2, -1));
  };
  return task;
}

void run(const Task& task, int threads) { run_box(task, task.pointers.data(), whole(task.extents), threads); }

void run_tiled(std::span<const Task> tasks, const Shape& extents, std::span<const LocalBuffer> locals, int64_t bytes,
               int threads) {
  const int64_t rows = element_count(extents);
  if (rows == 0) return;
  int64_t rows_wanted = std::max<int64_t>(tile_bytes / std::max<int64_t>(bytes / rows, 1), 1);
  double work = 0;
  for (const Task& task : tasks) {
    work += work_in(task, whole(task.extents));
    if (task.packs && extents.size() + 1 == task.extents.size()) rows_wanted = std::max(rows_wanted, min_packed_rows);
  }
  const Tiling tiling(extents, rows_wanted);

  const auto run_tiles = [&](Span tiles, int inner_threads) {
    std::vector<Scratch> memory;
    for (const LocalBuffer& local : locals) memory.emplace_back(local.bytes / rows * tiling.most_rows());
    std::vector<Box> boxes;
    for (const Task& task : tasks) boxes.push_back(whole(task.extents));
    std::vector<std::byte*> pointers;
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      for (size_t member = 0; member < tasks.size(); ++member) {
        const Task& task = tasks[member];
        const int64_t first_row = tiling.narrow(boxes[member], tile);
        pointers = task.pointers;
        // The code addresses a local buffer as if it were whole, so that is made to start before the tile's memory.
        for (size_t i = 0; i < pointers.size(); ++i)
          if (const auto local = std::ranges::find(locals, task.buffers[i], &LocalBuffer::id); local != locals.end())
            pointers[i] = memory[local - locals.begin()].data() - (local->bytes / rows * first_row);
        run_box(task, pointers.data(), boxes[member], inner_threads);
      }
    }
  };
  const Span all{0, tiling.count()};
  const bool divides_evenly = all.end % threads == 0 || all.end >= int64_t{8} * threads;
  if (threads > 1 && divides_evenly && work >= min_parallel_work)
    in_parallel(threads, [&](int thread, int team) { run_tiles(share(all, thread, team), 1); });
  else
    run_tiles(all, threads);
}

}  // namespace shapefuzz::compiler::cpu
