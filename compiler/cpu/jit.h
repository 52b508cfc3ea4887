#pragma once

#include <memory>

#include "compiler/cpu/kernel.h"

namespace shapefuzz::compiler::cpu {

/// The widest that this machine runs. Throws Untestable without AVX2.
Isa host_isa();

struct NativeCode {
  std::vector<CompiledKernel> kernels;  ///< One for each step, though only those of kernels are filled.
  std::shared_ptr<void> memory;         ///< Holds the code.
};

/// `level` is that of LLVM's code generator, 0 to 3.
NativeCode compile_kernels(const Program& program, Isa isa, int level);

}  // namespace shapefuzz::compiler::cpu
