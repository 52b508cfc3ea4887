#pragma once

namespace llvm {
class Module;
}

namespace shapefuzz::compiler::cpu {

/// In a process that runs under AddressSanitizer, makes the kernels check their accesses too.
void sanitize_like_host(llvm::Module& module);

}  // namespace shapefuzz::compiler::cpu
