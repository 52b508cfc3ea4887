#include "fuzz/libfuzzer/entries.h"

shapefuzz::compiler::cpu::Executable shapefuzz::fuzz::compile(const Graph& graph,
                                                              const compiler::cpu::Settings& settings) {
  return {graph, settings};
}
