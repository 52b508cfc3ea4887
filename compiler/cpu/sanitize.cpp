#include "compiler/cpu/sanitize.h"

#include <dlfcn.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Instrumentation/AddressSanitizer.h>

namespace shapefuzz::compiler::cpu {

void sanitize_like_host(llvm::Module& module) {
  static const bool sanitized = dlsym(RTLD_DEFAULT, "__asan_init") != nullptr;
  if (!sanitized) return;
  for (llvm::Function& function : module) function.addFnAttr(llvm::Attribute::SanitizeAddress);

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder;
  builder.registerFunctionAnalyses(functions);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::AddressSanitizerOptions options;
  options.InstrumentationWithCallsThreshold = 0;  // A call for each lane compiles far sooner than a branch.
  llvm::AddressSanitizerPass(options, true, true, llvm::AsanDtorKind::None, llvm::AsanCtorKind::None)
      .run(module, modules);
}

}  // namespace shapefuzz::compiler::cpu
