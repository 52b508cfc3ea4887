// How the runtime calls generated code.
#pragma once

#include <cstddef>

#include "compiler/loops/program.h"

namespace shapefuzz::compiler::cpu {

enum class Isa : uint8_t { avx2, avx512 };

/// Runs the iterations from `begin` to `end` of the kernel's first loop if that is parallel, else all of it. `buffers`
/// is indexed by BufferId. Returns 0, or 1 more than the Ref of the `require` that failed.
using KernelFunction = int32_t (*)(std::byte* const* buffers, const int64_t* parameters, int64_t begin, int64_t end);

struct CompiledKernel {
  KernelFunction function = nullptr;
  Dims parameters;
};

}  // namespace shapefuzz::compiler::cpu
