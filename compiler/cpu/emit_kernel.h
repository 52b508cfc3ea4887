#pragma once

#include <string>

#include "compiler/cpu/kernel.h"

namespace llvm {
class Module;
}

namespace shapefuzz::compiler::cpu {

/// Adds a KernelFunction to `module`, and returns the expressions that it takes as parameters.
Signature emit_kernel(llvm::Module& module, const std::string& name, const Kernel& kernel, Isa isa);

}  // namespace shapefuzz::compiler::cpu
