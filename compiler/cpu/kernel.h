// How the runtime calls generated code.
#pragma once

#include <cstddef>

#include "compiler/loops/program.h"

namespace shapefuzz::compiler::cpu {

enum class Isa : uint8_t { avx2, avx512 };

/// The iterations of one loop from `begin` up to `end`.
struct Span {
  int64_t begin;
  int64_t end;
};

/// Runs a box of the parallel loops, with a Span for each. Returns 0, or 1 more than the Ref of the `require` that
/// failed.
using KernelFunction = int32_t (*)(std::byte* const* buffers, const int64_t* parameters, const Span* box);

/// What to pass to a kernel's function, in order. Kernels that differ only in these share one.
struct Signature {
  std::vector<BufferId> buffers;
  Dims parameters;
};

struct CompiledKernel {
  KernelFunction function = nullptr;
  Signature signature;
};

}  // namespace shapefuzz::compiler::cpu
