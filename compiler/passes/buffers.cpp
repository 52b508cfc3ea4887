// Passes that walk a program backward, tracking which buffers are still needed.
#include <algorithm>

#include "compiler/passes/passes.h"

namespace shapefuzz::compiler {
namespace {

/// For each step, whether it can run more than once, so that what comes before it may also come after it.
std::vector<bool> repeated_steps(const Program& program) {
  std::vector<bool> repeated(program.steps.size());
  std::vector<int64_t> labels(program.label_count, -1);
  for (int64_t i = 0; i < std::ssize(repeated); ++i) {
    if (const auto* label = std::get_if<Label>(&program.steps[i])) labels[label->id] = i;
    if (const auto* jump = std::get_if<Jump>(&program.steps[i]); jump != nullptr && labels[jump->label] >= 0)
      std::fill(repeated.begin() + labels[jump->label], repeated.begin() + i, true);
  }
  return repeated;
}

/// The buffers that no position in the list of steps is the last to need.
std::vector<bool> always_needed(const Program& program) {
  std::vector<bool> needed = program.escaping_buffers();
  const std::vector<bool> repeated = repeated_steps(program);
  for (size_t i = 0; i < repeated.size(); ++i)
    if (repeated[i])
      for (const BufferId buffer : accesses(program.steps[i]).reads) needed[buffer] = true;
  return needed;
}

}  // namespace

void remove_dead_stores(Program& program, Rewrites& rewrites) {
  std::vector<bool> needed = always_needed(program);
  for (size_t i = program.steps.size(); i-- > 0;) {
    if (auto* kernel = std::get_if<Kernel>(&program.steps[i])) {
      const auto is_dead = [&](const Store& store) { return !needed[store.buffer] && rewrites.allow("drop-store"); };
      if (std::erase_if(kernel->stores, is_dead) > 0) rewrite_loops(*kernel);
    }
    for (const BufferId buffer : accesses(program.steps[i]).reads) needed[buffer] = true;
  }
  std::erase_if(program.steps, [](const Step& step) {
    const auto* kernel = std::get_if<Kernel>(&step);
    return kernel != nullptr && kernel->stores.empty();
  });
}

void release_buffers(Program& program, Rewrites& rewrites) {
  std::vector<bool> needed = always_needed(program);
  // The members of Tiles run as one step, so their buffers go after the last of them.
  std::vector<size_t> last_of_group(program.steps.size());
  for (size_t i = 0, last = 0; i < program.steps.size(); ++i) {
    const auto* tiles = std::get_if<Tiles>(&program.steps[i]);
    last_of_group[i] = last = std::max(last, i + (tiles != nullptr ? tiles->members : 0));
  }
  std::vector<std::vector<BufferId>> released(program.steps.size());
  for (size_t i = program.steps.size(); i-- > 0;) {
    const Accesses used = accesses(program.steps[i]);
    for (const auto* buffers : {&used.reads, &used.writes}) {
      for (const BufferId buffer : *buffers) {
        if (!needed[buffer] && rewrites.allow("release")) released[last_of_group[i]].push_back(buffer);
        needed[buffer] = true;
      }
    }
  }
  std::vector<Step> steps;
  for (size_t i = 0; i < released.size(); ++i) {
    steps.push_back(std::move(program.steps[i]));
    for (const BufferId buffer : released[i]) steps.emplace_back(Release{buffer});
  }
  program.steps = std::move(steps);
}

}  // namespace shapefuzz::compiler
