// Passes that shape the loops of each kernel.
#include <algorithm>

#include "compiler/passes/passes.h"

namespace shapefuzz::compiler {
namespace {

constexpr int64_t max_register_depth = 32;

bool walked_as_one(const Kernel& kernel, int outer) {
  return outer >= kernel.tiled_loops && outer + 1 != kernel.parallel_loops &&
         std::ranges::all_of(affine_uses(kernel), [&](const Affine* use) {
           return use->stride_of_loop(outer) == use->stride_of_loop(outer + 1) * kernel.extents[outer + 1];
         });
}

/// The inner loop takes over the whole range, and the outer one's counter stays at zero.
void collapse(Kernel& kernel, int outer) {
  Index loops;
  for (int loop = 0; loop < kernel.loops(); ++loop)
    loops.push_back(loop == outer ? Affine{} : Affine::loop(loop < outer ? loop : loop - 1));
  rewrite_loops(kernel, loops);
  kernel.extents[outer + 1] = kernel.extents[outer] * kernel.extents[outer + 1];
  kernel.extents.erase(kernel.extents.begin() + outer);
  if (outer < kernel.parallel_loops) --kernel.parallel_loops;
}

/// How many loads would be gathers if `loop` ran in vector lanes.
int64_t gathers(const Kernel& kernel, int loop) {
  return std::ranges::count_if(kernel.body, [&](const Instruction& instruction) {
    const Expr stride = instruction.address.stride_of_loop(loop);
    return instruction.opcode == Opcode::load && stride != 0 && stride != 1;
  });
}

}  // namespace

void collapse_loops(Program& program, Rewrites& rewrites) {
  for (Step& step : program.steps)
    if (auto* kernel = std::get_if<Kernel>(&step))
      for (int outer = kernel->loops() - 2; outer >= 0; --outer)
        if (walked_as_one(*kernel, outer) && rewrites.allow("collapse")) collapse(*kernel, outer);
}

void choose_vector_loops(Program& program, Rewrites& rewrites) {
  for (Step& step : program.steps) {
    auto* kernel = std::get_if<Kernel>(&step);
    if (kernel == nullptr || kernel->loops() == 0 || kernel->in_order || !rewrites.allow("vector-loop")) continue;
    // Results are contiguous along the last parallel loop. A reduction has the choice of its own last loop.
    const int last = kernel->loops() - 1;
    const int last_parallel = kernel->parallel_loops - 1;
    kernel->vector_loop =
        last_parallel >= 0 && gathers(*kernel, last_parallel) < gathers(*kernel, last) ? last_parallel : last;
    // Going down long columns one vector wide would use each cache line's neighbors only much later.
    const Expr depth = product(std::span(kernel->extents).subspan(kernel->parallel_loops));
    kernel->streams = kernel->vector_loop != last && depth.constant().value_or(INT64_MAX) > max_register_depth;
  }
}

}  // namespace shapefuzz::compiler
