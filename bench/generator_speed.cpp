// How many 10-op cases a CPU-second generates for a target, data included: `bench-generator_speed TARGET CASES`.
#include <fmt/core.h>

#include "fuzz/generator.h"

int main(int argc, char** argv) {
  using namespace shapefuzz;
  const uint64_t cases = argc > 2 ? std::strtoull(argv[2], nullptr, 10) : 10'000;
  fuzz::GeneratorSettings settings;
  settings.appetite = targets::Target::create({.name = argc > 1 ? argv[1] : "cpu"})->appetite();

  const targets::Seconds start = targets::cpu_time();
  size_t calls = 0;
  for (uint64_t index = 0; index < cases; ++index) calls += fuzz::generate(settings, 1, index).calls.size();
  fmt::print("{} cases, {} calls: {:.0f} cases per CPU-second\n", cases, calls,
             static_cast<double>(cases) / (targets::cpu_time() - start).count());
}
