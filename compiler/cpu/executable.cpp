#include "compiler/cpu/executable.h"

#include <atomic>
#include <bit>
#include <cstring>

#include "compiler/cpu/library.h"
#include "ir/error.h"

namespace shapefuzz::compiler::cpu {
namespace {

/// Below this many iterations, waking the threads costs more than they save.
constexpr int64_t min_parallel_iterations = 1 << 15;

/// One call: its symbols and buffers, and a handler for each kind of step.
class Invocation {
 public:
  Invocation(const Program& program, const NativeCode& code, int threads, std::vector<int64_t> symbols)
      : program_(&program),
        next_kernel_(code.kernels.begin()),
        threads_(threads),
        symbols_(std::move(symbols)),
        storages_(program.buffers.size()),
        pointers_(program.buffers.size()) {
    symbols_.resize(program.symbol_count);
  }

  void bind(const Placement& input, const HostTensor& tensor) {
    storages_[input.buffer] = tensor.storage;
    pointers_[input.buffer] = tensor.storage->data() + (tensor.layout.offset * info(tensor.dtype).bytes);
    for (size_t axis = 0; axis < input.strides.size(); ++axis)
      if (const auto symbol = input.strides[axis].as_symbol(); symbol && index_of(*symbol) >= program_->first_stride)
        symbols_[index_of(*symbol)] = tensor.layout.strides[axis];
  }

  void bind(const Scalar& input, Number number) {
    symbols_[index_of(input.symbol)] = is_float(input.dtype) ? std::bit_cast<int64_t>(number.real()) : number.integer();
  }

  Datum output(const Placement& placement) {
    const DType dtype = program_->buffers[placement.buffer].dtype;
    const std::byte* start = pointer(placement.buffer);
    Layout result = layout(placement);
    result.offset += (start - storages_[placement.buffer]->data()) / info(dtype).bytes;
    return HostTensor{dtype, std::move(result), storages_[placement.buffer]};
  }

  Datum output(const Scalar& scalar) const {
    const int64_t bits = symbols_[index_of(scalar.symbol)];
    if (is_float(scalar.dtype)) return Number(std::bit_cast<double>(bits));
    return scalar.dtype == DType::boolean ? Number(bits != 0) : Number(bits);
  }

  void operator()(const Kernel& kernel) {
    const CompiledKernel& compiled = *next_kernel_++;
    for (const Instruction& instruction : kernel.body)
      if (instruction.opcode == Opcode::load) pointer(instruction.buffer);
    for (const Store& store : kernel.stores) pointer(store.buffer);
    const Shape parameters = evaluate(compiled.parameters, symbols_);

    const int64_t outer = kernel.parallel_loops > 0 ? kernel.extents[0].evaluate(symbols_) : 1;
    std::atomic<int32_t> failure = 0;
    const auto run_share = [&](int thread, int threads) {
      const int64_t begin = outer * thread / threads;
      const int64_t end = outer * (thread + 1) / threads;
      if (const int32_t status = compiled.function(pointers_.data(), parameters.data(), begin, end)) failure = status;
    };
    double iterations = 1;
    for (const Expr& extent : kernel.extents) iterations *= static_cast<double>(extent.evaluate(symbols_));
    if (threads_ > 1 && !kernel.in_order && outer > 1 && iterations >= min_parallel_iterations)
      in_parallel(threads_, run_share);
    else
      run_share(0, 1);
    if (failure != 0) invalid("{}", kernel.body[failure - 1].detail);
  }

  void operator()(const Compaction& step) {
    const Layout mask = layout(step.mask);
    const std::span elements(pointer(step.mask.buffer) + mask.offset, mask.count());
    symbols_[index_of(step.count)] = count_true(elements);
    list_true(elements, mask.shape, typed<int64_t>(step.coordinates));
  }

  void operator()(const MatrixProduct& step) {
    multiply(typed<float>(step.left.buffer), layout(step.left), typed<float>(step.right.buffer), layout(step.right),
             typed<float>(step.result), threads_);
  }

  void operator()(const ReadScalar& step) {
    std::memcpy(&symbols_[index_of(step.symbol)], pointer(step.buffer), sizeof(int64_t));
  }

  void operator()(const Check& step) const {
    try {
      step.requirement.enforce(symbols_);
    } catch (const InvalidProgram& error) {
      invalid("{}: {}", step.op, error.what());
    }
  }

  void operator()(const Release& step) { storages_[step.buffer].reset(); }

 private:
  Layout layout(const Placement& placement) const {
    return {evaluate(placement.dims, symbols_), evaluate(placement.strides, symbols_),
            placement.offset.evaluate(symbols_)};
  }

  /// Allocates the buffer if this is its first use.
  std::byte* pointer(BufferId id) {
    if (!storages_[id]) {
      const Buffer& buffer = program_->buffers[id];
      storages_[id] = HostTensor::zeros(buffer.dtype, Layout::row_major({buffer.count.evaluate(symbols_)})).storage;
      pointers_[id] = storages_[id]->data();
    }
    return pointers_[id];
  }

  template <class T>
  T* typed(BufferId id) {
    return reinterpret_cast<T*>(pointer(id));
  }

  const Program* program_;
  std::vector<CompiledKernel>::const_iterator next_kernel_;
  int threads_;
  std::vector<int64_t> symbols_;
  std::vector<std::shared_ptr<Bytes>> storages_;
  std::vector<std::byte*> pointers_;
};

}  // namespace

Executable::Executable(Graph graph, const Settings& settings)
    : graph_(std::move(graph)),
      program_(plan(graph_, settings.pipeline)),
      code_(compile_kernels(program_, settings.isa, settings.llvm_level)),
      threads_(settings.threads) {}

std::vector<Datum> Executable::operator()(std::span<const Datum> arguments) const {
  Invocation call(program_, code_, threads_, bind_symbols(graph_, arguments));
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<HostTensor>(&arguments[i]))
      call.bind(std::get<Placement>(program_.inputs[i]), *tensor);
    else
      call.bind(std::get<Scalar>(program_.inputs[i]), std::get<Number>(arguments[i]));
  }
  for (const Step& step : program_.steps) std::visit(call, step);
  std::vector<Datum> outputs;
  outputs.reserve(program_.outputs.size());
  for (const auto& output : program_.outputs)
    outputs.push_back(std::visit([&](const auto& where) { return call.output(where); }, output));
  return outputs;
}

}  // namespace shapefuzz::compiler::cpu
