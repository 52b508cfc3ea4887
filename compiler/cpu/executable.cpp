#include "compiler/cpu/executable.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "compiler/cpu/library.h"
#include "compiler/cpu/tasks.h"
#include "ir/error.h"

namespace shapefuzz::compiler::cpu {

/// One call: its symbols and buffers, and a handler for each kind of step.
class Executable::Invocation {
 public:
  Invocation(const Executable& executable, std::vector<int64_t> symbols)
      : executable_(&executable),
        program_(&executable.program_),
        symbols_(std::move(symbols)),
        slots_(program_->buffers.size()) {
    symbols_.resize(program_->symbol_count);
  }

  void bind(const Placement& input, const HostTensor& tensor) {
    const int bytes = info(tensor.dtype).bytes;
    bind_own(program_->buffers[input.buffer].count, std::ssize(*tensor.storage) / bytes);
    bind_own(input.offset, tensor.layout.offset);
    bind_strides(input, tensor.layout.strides);
    const int64_t start = tensor.layout.offset - input.offset.evaluate(symbols_);
    slots_[input.buffer] = {.data = tensor.storage->data() + (start * bytes), .storage = tensor.storage};
  }

  void bind(const Scalar& input, Number number) {
    symbols_[index_of(input.symbol)] = is_float(input.dtype) ? std::bit_cast<int64_t>(number.real()) : number.integer();
  }

  void run() {
    for (; step_ < program_->steps.size(); ++step_) std::visit(*this, program_->steps[step_]);
  }

  Datum output(const Placement& placement) {
    const DType dtype = program_->buffers[placement.buffer].dtype;
    const std::byte* start = pointer(placement.buffer);
    const std::shared_ptr<Bytes>& storage = slots_[placement.buffer].storage;
    Layout result = layout(placement);
    result.offset += (start - storage->data()) / info(dtype).bytes;
    return HostTensor{dtype, std::move(result), storage};
  }

  Datum output(const Scalar& scalar) const {
    const int64_t bits = symbols_[index_of(scalar.symbol)];
    if (is_float(scalar.dtype)) return Number(std::bit_cast<double>(bits));
    return scalar.dtype == DType::boolean ? Number(bits != 0) : Number(bits);
  }

  void operator()(const Kernel& /*step*/) { cpu::run(task({}), executable_->threads_); }
  void operator()(const MatrixProduct& /*step*/) { cpu::run(task({}), executable_->threads_); }

  void operator()(const Tiles& step) {
    std::vector<LocalBuffer> locals;
    for (const BufferId buffer : step.local) locals.push_back({buffer, bytes_in(buffer)});
    std::vector<Task> tasks;
    int64_t written = 0;
    while (std::ssize(tasks) < step.members) {
      for (const BufferId buffer : accesses(program_->steps[++step_]).writes) written += bytes_in(buffer);
      tasks.push_back(task(step.local));
    }
    run_tiled(tasks, evaluate(step.extents, symbols_), locals, written, executable_->threads_);
  }

  void operator()(const Compaction& step) {
    const Layout mask = layout(step.mask);
    const std::span elements(pointer(step.mask.buffer) + mask.offset, mask.count());
    symbols_[index_of(step.count)] = count_true(elements);
    list_true(elements, mask.shape, integers(step.coordinates));
  }

  void operator()(const Sort& step) {
    sort_rows(pointer(step.keys.buffer), program_->buffers[step.keys.buffer].dtype, layout(step.keys).shape,
              step.descending, integers(step.order));
  }

  void operator()(const Alias& step) {
    std::vector<std::pair<Slot, Shape>> sources;
    for (const auto& [target, source] : step.moves) {
      Layout place = layout(source);
      std::byte* data = pointer(source.buffer) + (place.offset * info(program_->buffers[source.buffer].dtype).bytes);
      sources.emplace_back(Slot{.data = data, .storage = slots_[source.buffer].storage}, std::move(place.strides));
    }
    for (size_t i = 0; i < sources.size(); ++i) {
      slots_[step.moves[i].target.buffer] = std::move(sources[i].first);
      bind_strides(step.moves[i].target, sources[i].second);
    }
  }

  void operator()(const ReadScalar& step) {
    std::memcpy(&symbols_[index_of(step.symbol)], pointer(step.buffer), sizeof(int64_t));
  }

  void operator()(const Assign& step) { symbols_[index_of(step.symbol)] = step.value.evaluate(symbols_); }
  void operator()(const Label& /*step*/) {}

  void operator()(const Jump& step) {
    if (step.stay.evaluate(symbols_) <= 0) step_ = executable_->labels_[step.label];
  }

  void operator()(const Check& step) const {
    try {
      step.requirement.enforce(symbols_);
    } catch (const InvalidProgram& error) {
      invalid("{}: {}", step.op, error.what());
    }
  }

  void operator()(const Release& step) { slots_[step.buffer] = {}; }

 private:
  struct Slot {
    std::byte* data = nullptr;
    std::shared_ptr<Bytes> storage{};  ///< Of a buffer that escapes.
    Scratch scratch{};                 ///< Of any other.
  };

  void bind_own(const Expr& unknown, int64_t value) {
    if (const std::optional<ValueId> symbol = program_->own_symbol(unknown)) symbols_[index_of(*symbol)] = value;
  }

  void bind_strides(const Placement& placement, const Shape& strides) {
    for (size_t axis = 0; axis < placement.strides.size() && axis < strides.size(); ++axis)
      bind_own(placement.strides[axis], strides[axis]);
  }

  Layout layout(const Placement& placement) const {
    return {evaluate(placement.dims, symbols_), evaluate(placement.strides, symbols_),
            placement.offset.evaluate(symbols_)};
  }

  int64_t bytes_in(BufferId id) const {
    const Buffer& buffer = program_->buffers[id];
    return element_count(std::array{buffer.count.evaluate(symbols_)}) * info(buffer.dtype).bytes;
  }

  /// Allocates the buffer if this is its first use.
  std::byte* pointer(BufferId id) {
    Slot& slot = slots_[id];
    if (slot.data != nullptr || slot.storage) return slot.data;
    if (executable_->escapes_[id])
      slot.storage = std::make_shared<Bytes>(bytes_in(id));
    else
      slot.scratch = Scratch(bytes_in(id));
    return slot.data = slot.storage ? slot.storage->data() : slot.scratch.data();
  }

  int64_t* integers(BufferId id) { return reinterpret_cast<int64_t*>(pointer(id)); }

  /// Of the current step, with memory for all buffers but the `local` ones.
  Task task(const std::vector<BufferId>& local) {
    const Step& step = program_->steps[step_];
    const auto* product = std::get_if<MatrixProduct>(&step);
    Task task = product == nullptr
                    ? kernel_task(std::get<Kernel>(step), executable_->code_.kernels[step_], symbols_)
                    : product_task(layout(product->left), layout(product->right), layout(product->result),
                                   {product->left.buffer, product->right.buffer, product->result.buffer});
    for (const BufferId buffer : task.buffers)
      task.pointers.push_back(std::ranges::count(local, buffer) == 0 ? pointer(buffer) : nullptr);
    return task;
  }

  const Executable* executable_;
  const Program* program_;
  size_t step_ = 0;
  std::vector<int64_t> symbols_;
  std::vector<Slot> slots_;
};

Executable::Executable(Graph graph, Program program, const Settings& settings)
    : graph_(std::move(graph)),
      program_(std::move(program)),
      code_(compile_kernels(program_, settings.isa, settings.llvm_level)),
      escapes_(program_.escaping_buffers()),
      labels_(program_.label_count),
      threads_(settings.threads) {
  for (size_t i = 0; i < program_.steps.size(); ++i)
    if (const auto* label = std::get_if<Label>(&program_.steps[i])) labels_[label->id] = i;
}

std::vector<Datum> Executable::operator()(std::span<const Datum> arguments) const {
  Invocation call(*this, bind_symbols(graph_, arguments));
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<HostTensor>(&arguments[i]))
      call.bind(std::get<Placement>(program_.inputs[i]), *tensor);
    else
      call.bind(std::get<Scalar>(program_.inputs[i]), std::get<Number>(arguments[i]));
  }
  call.run();
  std::vector<Datum> outputs;
  outputs.reserve(program_.outputs.size());
  for (const auto& output : program_.outputs)
    outputs.push_back(std::visit([&](const auto& where) { return call.output(where); }, output));
  return outputs;
}

}  // namespace shapefuzz::compiler::cpu
