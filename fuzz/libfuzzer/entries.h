// libFuzzer's entry points. The program takes `--graph`, `--text` or `--onnx` beside libFuzzer's own flags, and names a
// failure on a line that starts with `SUMMARY: `, as the sanitizers do.
#pragma once

#include "compiler/cpu/executable.h"

namespace shapefuzz::fuzz {

/// The compiler under test, which the program's own source defines.
compiler::cpu::Executable compile(const Graph& graph, const compiler::cpu::Settings& settings);

}  // namespace shapefuzz::fuzz
