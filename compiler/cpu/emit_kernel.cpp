// A kernel as explicit vector IR. One masked loop serves full vectors and the tail, which halves the code to compile.
#include "compiler/cpu/emit_kernel.h"

#include <fmt/core.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "compiler/codegen/scalar_ops.h"

namespace shapefuzz::compiler::cpu {
namespace {

using llvm::BasicBlock;
using llvm::Value;
using Values = std::vector<Value*>;

bool is_vector(const Value* value) { return value->getType()->isVectorTy(); }

/// As many as let the widest varying value fill one register. glibc's vector math has no wider forms.
unsigned choose_lanes(const Kernel& kernel, Isa isa) {
  std::vector<bool> varies;
  bool wide = false;
  for (const Instruction& instruction : kernel.body) {
    const auto varying_operand = [&](Ref ref) { return ref >= 0 && varies[ref]; };
    const auto varying_term = [&](const Affine::Term& term) {
      return term.variable.is_loop ? term.variable.index == kernel.vector_loop : varies[term.variable.index];
    };
    varies.push_back(std::ranges::any_of(instruction.operands, varying_operand) ||
                     std::ranges::any_of(instruction.address.terms, varying_term));
    wide |= varies.back() && info(instruction.type).bytes == 8;
  }
  return (isa == Isa::avx512 ? 64 : 32) / (wide ? 8 : 4);
}

/// Values that are the same in every lane stay scalar until they meet one that is not.
class KernelEmitter {
 public:
  KernelEmitter(llvm::Module& module, const std::string& name, const Kernel& kernel, Isa isa)
      : kernel_(&kernel),
        ir_(module.getContext()),
        entry_(module.getContext()),
        ops_(ir_),
        lanes_(choose_lanes(kernel, isa)),
        counters_(kernel.loops()) {
    auto* type = llvm::FunctionType::get(ir_.getInt32Ty(), {ir_.getPtrTy(), ir_.getPtrTy(), ir_.getPtrTy()}, false);
    function_ = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
    function_->setDoesNotThrow();
    // Without this, LLVM splits 512-bit vectors on the processors where it prefers narrower ones.
    function_->addFnAttr("min-legal-vector-width", isa == Isa::avx512 ? "512" : "256");
    entry_.SetInsertPoint(new_block());
  }

  Signature run() {
    BasicBlock* start = new_block();
    ir_.SetInsertPoint(start);
    parallel_loops(0);
    ir_.CreateRet(ir_.getInt32(0));
    entry_.CreateBr(start);
    return std::move(signature_);
  }

 private:
  llvm::Type* i64() { return ir_.getInt64Ty(); }
  llvm::Type* vector_of(llvm::Type* element) const { return llvm::FixedVectorType::get(element, lanes_); }
  BasicBlock* new_block() { return BasicBlock::Create(ir_.getContext(), "", function_); }
  Value* splat(Value* value) { return is_vector(value) ? value : ir_.CreateVectorSplat(lanes_, value); }

  template <class Integer>
  Value* lane_numbers() {
    std::vector<Integer> numbers(lanes_);
    std::iota(numbers.begin(), numbers.end(), 0);
    return llvm::ConstantDataVector::get(ir_.getContext(), numbers);
  }

  Value* argument(unsigned array, size_t index, llvm::Type* type) {
    Value*& loaded = arguments_[{array, index}];
    if (loaded == nullptr)
      loaded = entry_.CreateLoad(type, entry_.CreateConstGEP1_64(type, function_->getArg(array), index));
    return loaded;
  }

  template <class T>
  static size_t position_in(std::vector<T>& items, const T& item) {
    const size_t index = std::ranges::find(items, item) - items.begin();
    if (index == items.size()) items.push_back(item);
    return index;
  }

  Value* buffer(BufferId id) { return argument(0, position_in(signature_.buffers, id), ir_.getPtrTy()); }

  Value* size(const Expr& expr) {
    if (const auto constant = expr.constant()) return ir_.getInt64(*constant);
    return argument(1, position_in(signature_.parameters, expr), i64());
  }

  /// Emits a loop whose body maps `carried` to their next values, and returns their last ones.
  Values loop(int level, const Values& carried, const std::function<Values(const Values&)>& body) {
    const bool parallel = level < kernel_->parallel_loops;
    const bool vectorized = level == kernel_->vector_loop;
    Value* begin = parallel ? argument(2, 2 * static_cast<size_t>(level), i64()) : ir_.getInt64(0);
    Value* end = parallel ? argument(2, (2 * static_cast<size_t>(level)) + 1, i64()) : size(kernel_->extents[level]);

    BasicBlock* before = ir_.GetInsertBlock();
    BasicBlock* head = new_block();
    BasicBlock* inside = new_block();
    ir_.CreateBr(head);
    ir_.SetInsertPoint(head);
    const auto phi_from = [&](Value* initial) {
      llvm::PHINode* phi = ir_.CreatePHI(initial->getType(), 2);
      phi->addIncoming(initial, before);
      return phi;
    };
    llvm::PHINode* counter = phi_from(begin);
    Values current;
    std::ranges::transform(carried, std::back_inserter(current), phi_from);
    Value* continues = ir_.CreateICmpSLT(counter, end);

    ir_.SetInsertPoint(inside);
    counters_[level] = counter;
    if (vectorized) {
      Value* active =
          ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, ir_.CreateSub(end, counter), ir_.getInt64(lanes_));
      mask_ = ir_.CreateICmpSLT(lane_numbers<uint32_t>(), splat(ir_.CreateTrunc(active, ir_.getInt32Ty())));
    }
    const Values next = body(current);
    counter->addIncoming(ir_.CreateNSWAdd(counter, ir_.getInt64(vectorized ? lanes_ : 1)), ir_.GetInsertBlock());
    for (size_t i = 0; i < next.size(); ++i)
      llvm::cast<llvm::PHINode>(current[i])->addIncoming(next[i], ir_.GetInsertBlock());
    ir_.CreateBr(head);

    BasicBlock* after = new_block();
    ir_.SetInsertPoint(head);
    ir_.CreateCondBr(continues, inside, after);
    ir_.SetInsertPoint(after);
    return current;
  }

  void repeat(int level, const std::function<void()>& body) {
    loop(level, {}, [&](const Values&) {
      body();
      return Values();
    });
  }

  void parallel_loops(int level) {
    if (kernel_->streams && level == kernel_->vector_loop) {
      repeat(level, [&] {
        for (const Store& store : kernel_->stores) emit_store(store, identity(store));
      });
      streamed_loops(level + 1);
    } else if (level < kernel_->parallel_loops) {
      repeat(level, [&] { parallel_loops(level + 1); });
    } else if (kernel_->reduces()) {
      reduction();
    } else {
      body();
      for (const Store& store : kernel_->stores) emit_store(store, values_[store.value]);
    }
  }

  DType type_of(const Store& store) const { return kernel_->body.type(store.value); }

  Value* combine(const Store& store, Value* a, Value* b) {
    return ops_.binary(store.combine.value_or(Opcode::add), type_of(store), a, b);
  }

  Value* identity(const Store& store) { return ops_.identity(store.combine.value_or(Opcode::add), type_of(store)); }

  void streamed_loops(int level) {
    if (level < kernel_->loops()) {
      repeat(level, [&] { streamed_loops(level + 1); });
      return;
    }
    repeat(kernel_->parallel_loops - 1, [&] {
      body();
      for (const Store& store : kernel_->stores) {
        Value* total = emit(
            {.opcode = Opcode::load, .type = type_of(store), .address = store.address, .buffer = store.buffer}, -1);
        emit_store(store, combine(store, splat(total), splat(values_[store.value])));
      }
    });
  }

  void reduction() {
    Values totals;
    for (const Store& store : kernel_->stores)
      totals.push_back(kernel_->vector_loop ? splat(identity(store)) : identity(store));
    totals = reduced_loops(kernel_->parallel_loops, totals);
    for (size_t i = 0; i < totals.size(); ++i) {
      const Store& store = kernel_->stores[i];
      emit_store(store, kernel_->vector_loop >= kernel_->parallel_loops ? across_lanes(store, totals[i]) : totals[i]);
    }
  }

  Values reduced_loops(int level, const Values& totals) {
    if (level < kernel_->loops())
      return loop(level, totals, [&](const Values& current) { return reduced_loops(level + 1, current); });
    body();
    Values next;
    for (const Store& store : kernel_->stores) {
      Value* total = totals[next.size()];
      Value* term = values_[store.value];
      next.push_back(is_vector(total) ? ir_.CreateSelect(mask_, combine(store, total, splat(term)), total)
                                      : combine(store, total, term));
    }
    return next;
  }

  Value* across_lanes(const Store& store, Value* totals) {
    for (int half = static_cast<int>(lanes_) / 2; half > 0; half /= 2) {
      std::vector<int> upper(lanes_, llvm::PoisonMaskElem);
      std::iota(upper.begin(), upper.begin() + half, half);
      totals = combine(store, totals, ir_.CreateShuffleVector(totals, upper));
    }
    return ir_.CreateExtractElement(totals, uint64_t{0});
  }

  /// An affine value: that of the first lane, and what the other lanes add.
  struct Lanes {
    Value* first = nullptr;
    Value* offsets = nullptr;  ///< Null if all lanes are the same.
    bool consecutive = false;
  };

  Lanes evaluate(const Affine& affine) {
    Lanes result{.first = affine.offset == 0 && !affine.terms.empty() ? nullptr : size(affine.offset)};
    const auto accumulate = [&](Value*& sum, Value* factor, const Expr& stride) {
      Value* scale = size(stride);
      Value* term = stride == 1 ? factor : ir_.CreateMul(factor, is_vector(factor) ? splat(scale) : scale);
      sum = sum == nullptr ? term : ir_.CreateAdd(sum, term);
    };
    for (const auto& [variable, stride] : affine.terms) {
      Value* factor = variable.is_loop ? counters_[variable.index] : values_[variable.index];
      accumulate(is_vector(factor) ? result.offsets : result.first, factor, stride);
      if (!variable.is_loop || variable.index != kernel_->vector_loop) continue;
      result.consecutive = stride == 1 && result.offsets == nullptr;  // Computed variables sort before loops.
      accumulate(result.offsets, lane_numbers<uint64_t>(), stride);
    }
    if (result.first == nullptr) result.first = ir_.getInt64(0);
    return result;
  }

  Value* emit_load(const Instruction& load) {
    llvm::Type* type = ops_.memory_type(load.type);
    const llvm::Align alignment(info(load.type).bytes);
    const Lanes address = evaluate(load.address);
    Value* first = ir_.CreateGEP(type, buffer(load.buffer), address.first);
    if (address.offsets == nullptr) return ir_.CreateLoad(type, first);
    Value* zeros = llvm::Constant::getNullValue(vector_of(type));
    if (address.consecutive) return ir_.CreateMaskedLoad(vector_of(type), first, alignment, mask_, zeros);
    return ir_.CreateMaskedGather(vector_of(type), ir_.CreateGEP(type, first, address.offsets), alignment, mask_,
                                  zeros);
  }

  void emit_store(const Store& store, Value* value) {
    llvm::Type* type = ops_.memory_type(type_of(store));
    const llvm::Align alignment(info(type_of(store)).bytes);
    const Lanes address = evaluate(store.address);
    Value* first = ir_.CreateGEP(type, buffer(store.buffer), address.first);
    value = ops_.to_memory(value, type_of(store));
    if (address.offsets == nullptr)  // The loop can then have only one iteration.
      ir_.CreateStore(is_vector(value) ? ir_.CreateExtractElement(value, uint64_t{0}) : value, first);
    else if (address.consecutive)
      ir_.CreateMaskedStore(splat(value), first, alignment, mask_);
    else
      ir_.CreateMaskedScatter(splat(value), ir_.CreateGEP(type, first, address.offsets), alignment, mask_);
  }

  void fail_unless(Value* condition, Ref culprit) {
    Value* violated = ir_.CreateNot(condition);
    if (is_vector(violated)) violated = ir_.CreateOrReduce(ir_.CreateAnd(violated, mask_));
    BasicBlock* failure = new_block();
    BasicBlock* rest = new_block();
    ir_.CreateCondBr(violated, failure, rest);
    ir_.SetInsertPoint(failure);
    ir_.CreateRet(ir_.getInt32(culprit + 1));
    ir_.SetInsertPoint(rest);
  }

  /// libm for a scalar, and for a vector libmvec, whose names follow the x86 vector function ABI.
  Value* call_math(const Instruction& call, Values x) {
    llvm::Type* type = x[0]->getType();
    std::string name = fmt::format("{}{}", call.detail, call.type == DType::f32 ? "f" : "");
    if (type->isVectorTy()) {
      const unsigned bytes = lanes_ * info(call.type).bytes;
      name = fmt::format("_ZGV{}N{}{}_{}", std::map<unsigned, char>{{16, 'b'}, {32, 'd'}, {64, 'e'}}.at(bytes), lanes_,
                         std::string(x.size(), 'v'), name);
      // The libraries take a slow path for values such as log(0), which idle lanes would often hold.
      for (Value*& argument : x) argument = ir_.CreateSelect(mask_, argument, llvm::ConstantFP::get(type, 1));
    }
    auto* signature = llvm::FunctionType::get(type, std::vector(x.size(), type), false);
    llvm::CallInst* result = ir_.CreateCall(function_->getParent()->getOrInsertFunction(name, signature), x);
    result->setDoesNotAccessMemory();
    return result;
  }

  Value* emit(const Instruction& instruction, Ref ref) {
    if (instruction.opcode == Opcode::load) return ops_.from_memory(emit_load(instruction), instruction.type);
    if (instruction.opcode == Opcode::index) {
      const Lanes value = evaluate(instruction.address);
      return value.offsets == nullptr ? value.first : ir_.CreateAdd(splat(value.first), value.offsets);
    }
    Values x;
    for (const Ref operand : instruction.operands)
      if (operand >= 0) x.push_back(values_[operand]);
    if (instruction.opcode == Opcode::require) {
      fail_unless(x[1], ref);
      return x[0];
    }
    if (std::ranges::any_of(x, is_vector))
      for (Value*& operand : x) operand = splat(operand);
    const DType from = kernel_->body.type(instruction.operands[0]);
    switch (instruction.opcode) {
      case Opcode::cast: return ops_.cast(x[0], from, instruction.type);
      case Opcode::select: return ir_.CreateSelect(x[0], x[1], x[2]);
      case Opcode::math: return call_math(instruction, x);
      default:
        return x.size() == 1 ? ops_.unary(instruction.opcode, from, x[0])
                             : ops_.binary(instruction.opcode, from, x[0], x[1]);
    }
  }

  void body() {
    for (const Instruction& instruction : kernel_->body)
      values_.push_back(emit(instruction, static_cast<Ref>(values_.size())));
  }

  const Kernel* kernel_;
  llvm::Function* function_ = nullptr;
  llvm::IRBuilder<> ir_;
  llvm::IRBuilder<> entry_;  ///< Where arguments are loaded, once.
  ScalarOps ops_;
  unsigned lanes_;
  Signature signature_;
  std::map<std::pair<unsigned, size_t>, Value*> arguments_;
  Values counters_;
  Values values_;
  Value* mask_ = nullptr;  ///< The lanes that are inside the vector loop's range.
};

}  // namespace

Signature emit_kernel(llvm::Module& module, const std::string& name, const Kernel& kernel, Isa isa) {
  return KernelEmitter(module, name, kernel, isa).run();
}

}  // namespace shapefuzz::compiler::cpu
