// The built-in compiler on the CPU: compile a graph once, then call it at any sizes.
#pragma once

#include "compiler/cpu/jit.h"
#include "compiler/pipeline.h"
#include "ir/case.h"

namespace shapefuzz::compiler::cpu {

struct Settings {
  PipelineSettings pipeline{};
  Isa isa = host_isa();
  int llvm_level = 2;
  int threads = 1;

  /// Reads `skip`, `rewrites`, `isa`, `llvm_level` and `threads`, and no other keys. Throws UsageError for a bad value.
  static Settings from(const Options& options);
};

class Executable {
 public:
  Executable(const Graph& graph, const Settings& settings)
      : Executable(graph, plan(graph, settings.pipeline), settings) {}
  /// `program` was planned for `graph`.
  Executable(Graph graph, Program program, const Settings& settings);

  /// `arguments` follow `Graph::inputs_and_state()`, and in-place ops write to them. Throws InvalidProgram if they
  /// do not fit the graph or an index is out of range.
  std::vector<Datum> operator()(std::span<const Datum> arguments) const;

  const Program& program() const { return program_; }

 private:
  class Invocation;

  Graph graph_;
  Program program_;
  NativeCode code_;
  std::vector<bool> escapes_;   ///< For each buffer.
  std::vector<size_t> labels_;  ///< The step of each.
  int threads_;
};

}  // namespace shapefuzz::compiler::cpu
