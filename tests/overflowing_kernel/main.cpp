// The libFuzzer program with a planted fault: a kernel that calls `exp` runs one iteration too many.
#include <algorithm>

#include "fuzz/libfuzzer/entries.h"

shapefuzz::compiler::cpu::Executable shapefuzz::fuzz::compile(const Graph& graph,
                                                              const compiler::cpu::Settings& settings) {
  compiler::Program program = compiler::plan(graph, settings.pipeline);
  for (compiler::Step& step : program.steps) {
    auto* kernel = std::get_if<compiler::Kernel>(&step);
    if (kernel != nullptr && kernel->loops() > 0 &&
        std::ranges::count(kernel->body, "exp", &compiler::Instruction::detail) > 0)
      kernel->extents.back() = kernel->extents.back() + 1;
  }
  return {graph, std::move(program), settings};
}
