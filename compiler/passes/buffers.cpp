// Passes that walk a program backward, tracking which buffers are still needed.
#include <algorithm>

#include "compiler/passes/passes.h"

namespace shapefuzz::compiler {
namespace {

std::vector<bool> seen_by_caller(const Program& program) {
  std::vector<bool> seen(program.buffers.size());
  for (const auto* ends : {&program.inputs, &program.outputs})
    for (const auto& end : *ends)
      if (const auto* placement = std::get_if<Placement>(&end)) seen[placement->buffer] = true;
  return seen;
}

}  // namespace

void remove_dead_stores(Program& program) {
  std::vector<bool> needed = seen_by_caller(program);
  for (size_t i = program.steps.size(); i-- > 0;) {
    if (auto* kernel = std::get_if<Kernel>(&program.steps[i])) {
      std::erase_if(kernel->stores, [&](const Store& store) { return !needed[store.buffer]; });
      rewrite_loops(*kernel);
    }
    for (const BufferId buffer : accesses(program.steps[i]).reads) needed[buffer] = true;
  }
  std::erase_if(program.steps, [](const Step& step) {
    const auto* kernel = std::get_if<Kernel>(&step);
    return kernel != nullptr && kernel->stores.empty();
  });
}

void release_buffers(Program& program) {
  std::vector<bool> needed = seen_by_caller(program);
  std::vector<Step> reversed;
  for (size_t i = program.steps.size(); i-- > 0;) {
    const Accesses used = accesses(program.steps[i]);
    for (const auto* buffers : {&used.reads, &used.writes}) {
      for (const BufferId buffer : *buffers) {
        if (!needed[buffer]) reversed.emplace_back(Release{buffer});
        needed[buffer] = true;
      }
    }
    reversed.push_back(std::move(program.steps[i]));
  }
  program.steps.assign(std::make_move_iterator(reversed.rbegin()), std::make_move_iterator(reversed.rend()));
}

}  // namespace shapefuzz::compiler
