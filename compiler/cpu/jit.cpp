#include "compiler/cpu/jit.h"

#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/StructuralHash.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Transforms/Utils/FunctionComparator.h>

#include <map>
#include <mutex>

#include "compiler/cpu/emit_kernel.h"
#include "compiler/cpu/sanitize.h"
#include "ir/error.h"

namespace shapefuzz::compiler::cpu {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) fail<std::runtime_error>("LLVM: {}", llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

/// A model's layers repeat their kernels, which are then compiled once.
class DistinctFunctions {
 public:
  /// Gives an equal function that was added earlier, and erases this one, if there is such.
  llvm::Function* add(llvm::Function* function) {
    std::vector<llvm::Function*>& alike = by_hash_[llvm::StructuralHash(*function)];
    for (llvm::Function* earlier : alike) {
      if (llvm::FunctionComparator(earlier, function, &globals_).compare() != 0) continue;
      function->eraseFromParent();
      return earlier;
    }
    return alike.emplace_back(function);
  }

 private:
  llvm::GlobalNumberState globals_;
  std::map<uint64_t, std::vector<llvm::Function*>> by_hash_;
};

/// What is costly to set up, and so is shared by every compile in the process.
class Jit {
 public:
  Jit() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    linker_ = checked(orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create());
    linker_->getMainJITDylib().addGenerator(checked(orc::DynamicLibrarySearchGenerator::Load("libmvec.so.1", '\0')));
  }

  NativeCode compile(const Program& program, Isa isa, int level) {
    const std::scoped_lock lock(mutex_);
    llvm::TargetMachine& target = machine(isa, level);
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    llvm::Module module("kernels", context);
    module.setDataLayout(target.createDataLayout());
    module.setTargetTriple(target.getTargetTriple().str());

    NativeCode code;
    code.kernels.resize(program.steps.size());
    std::vector<std::string> names(program.steps.size());
    DistinctFunctions distinct;
    for (size_t i = 0; i < names.size(); ++i) {
      const auto* kernel = std::get_if<Kernel>(&program.steps[i]);
      if (kernel == nullptr) continue;
      const std::string name = fmt::format("kernel{}", kernel_count_++);
      code.kernels[i].signature = emit_kernel(module, name, *kernel, isa);
      names[i] = distinct.add(module.getFunction(name))->getName();
    }
    if (module.empty()) return code;
    sanitize_like_host(module);

    const orc::ResourceTrackerSP tracker = linker_->getMainJITDylib().createResourceTracker();
    code.memory = std::shared_ptr<void>(nullptr, [tracker, this](void*) {
      llvm::consumeError(tracker->remove());
      linker_->getExecutionSession().getSymbolStringPool()->clearDeadEntries();
    });
    check(linker_->addObjectFile(tracker, checked(orc::SimpleCompiler(target)(module))));
    for (size_t i = 0; i < names.size(); ++i)
      if (!names[i].empty()) code.kernels[i].function = checked(linker_->lookup(names[i])).toPtr<KernelFunction>();
    return code;
  }

 private:
  llvm::TargetMachine& machine(Isa isa, int level) {
    std::unique_ptr<llvm::TargetMachine>& machine = machines_[{isa, level}];
    if (!machine) {
      orc::JITTargetMachineBuilder builder(linker_->getTargetTriple());
      builder.setCPU(isa == Isa::avx512 ? "x86-64-v4" : "x86-64-v3");
      builder.setCodeGenOptLevel(static_cast<llvm::CodeGenOptLevel>(level));
      machine = checked(builder.createTargetMachine());
    }
    return *machine;
  }

  std::mutex mutex_;
  std::unique_ptr<orc::LLJIT> linker_;
  std::map<std::pair<Isa, int>, std::unique_ptr<llvm::TargetMachine>> machines_;
  int64_t kernel_count_ = 0;
};

}  // namespace

Isa host_isa() {
  if (__builtin_cpu_supports("x86-64-v4")) return Isa::avx512;
  if (__builtin_cpu_supports("x86-64-v3")) return Isa::avx2;
  throw Untestable("the built-in compiler needs a processor with AVX2");
}

NativeCode compile_kernels(const Program& program, Isa isa, int level) {
  static Jit& jit = *new Jit;  // Never destroyed, so that code may outlive any other static object.
  return jit.compile(program, isa, level);
}

}  // namespace shapefuzz::compiler::cpu
