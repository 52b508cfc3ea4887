// How many 10-op graphs a CPU-second generates and evaluates at four shapes: `bench-reference_speed SEED`.
#include <fmt/core.h>

#include "fuzz/generator.h"
#include "reference/interpreter.h"

int main(int argc, char** argv) {
  using namespace shapefuzz;
  constexpr int graphs = 20'000;
  const uint64_t seed = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 0;
  fuzz::GeneratorSettings settings;
  settings.appetite.calls = 4;

  const targets::Seconds start = targets::cpu_time();
  size_t calls = 0;
  for (int index = 0; index < graphs; ++index)
    calls += reference::expect(fuzz::generate(settings, seed, index), {}).size();
  fmt::print("{} graphs, {} calls: {:.0f} graphs per CPU-second\n", graphs, calls,
             graphs / (targets::cpu_time() - start).count());
}
