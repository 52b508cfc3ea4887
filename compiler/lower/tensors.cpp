#include "compiler/lower/tensors.h"

#include <algorithm>

namespace shapefuzz::compiler {
namespace {

/// Keeps kernels, and the recursion through recipes, small however long a chain of pointwise ops is.
constexpr int max_recipe_cost = 96;

/// Appends a loop for each selected axis. An axis of size 1 needs none.
void add_loops(Kernel& kernel, Index& index, const Dims& dims, const std::function<bool(size_t)>& selected) {
  index.resize(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!selected(axis) || dims[axis] == 1) continue;
    index[axis] = Affine::loop(kernel.loops());
    kernel.extents.push_back(dims[axis]);
  }
}

Index identity_index(size_t rank) {
  Index index;
  for (size_t axis = 0; axis < rank; ++axis) index.push_back(Affine::loop(static_cast<int>(axis)));
  return index;
}

/// The load behind an element of a tensor that is in memory.
Instruction load_of(const Tensor& tensor, Body& body, const Index& index) {
  const Instruction& last = body[tensor->element(body, index)];
  return last.opcode == Opcode::load ? last : body[last.operands[0]];  // The half types are widened after the load.
}

void add_store(Kernel& kernel, const Tensor& destination, const Index& index, Ref value,
               std::optional<Opcode> combine) {
  Instruction place = load_of(destination, kernel.body, index);
  kernel.stores.push_back(
      {place.buffer, std::move(place.address), kernel.body.cast(value, destination->dtype), combine});
  rewrite_loops(kernel);
}

/// The reshape that only splits axes and adds or drops those of size 1, which any strides allow. Null for another.
Tensor split_axes(const Tensor& source, const Dims& dims) {
  std::vector<std::pair<size_t, size_t>> groups;  // The new axes that each old one becomes.
  size_t next = 0;
  for (const Expr& dim : source->dims) {
    const size_t first = next;
    for (Expr covered = 1; covered != dim; covered = covered * dims[next++])
      if (next == dims.size()) return nullptr;
    groups.emplace_back(first, next - first);
  }
  if (product(std::span(dims).subspan(next)) != 1) return nullptr;
  return reindex(source, dims, [dims, groups](const Index& index) {
    Index old;
    for (const auto& [first, count] : groups) {
      Affine& position = old.emplace_back();
      for (size_t axis = first; axis < first + count; ++axis) position = (position * dims[axis]) + index[axis];
    }
    return old;
  });
}

}  // namespace

Dims row_major_strides(const Dims& dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * dims[axis];
  return strides;
}

Affine dot(const Index& index, const Dims& strides) {
  Affine sum;
  for (size_t axis = 0; axis < index.size(); ++axis) sum = sum + (index[axis] * strides[axis]);
  return sum;
}

Tensor generate(DType dtype, Dims dims, std::function<Ref(Body&, const Index&)> element, int cost) {
  return std::make_shared<Recipe>(Recipe{dtype, std::move(dims), std::move(element), cost});
}

Tensor reindex(const Tensor& source, Dims dims, std::function<Index(const Index&)> source_index) {
  Tensor result = generate(
      source->dtype, std::move(dims),
      [source, map = std::move(source_index)](Body& body, const Index& index) {
        return source->element(body, map(index));
      },
      source->cost);
  // Views of memory collapse to strides, so that a long chain of them costs no more than one.
  return source->in_memory() ? placed(source->dtype, placement_of(result)) : result;
}

Tensor broadcast(const Tensor& source, const Dims& dims) {
  if (source->dims == dims) return source;
  return reindex(source, dims, [own = source->dims](const Index& index) {
    Index trailing(index.end() - std::ssize(own), index.end());
    for (size_t axis = 0; axis < own.size(); ++axis)
      if (own[axis] == 1) trailing[axis] = {};
    return trailing;
  });
}

Tensor placed(DType dtype, const Placement& placement) {
  Tensor result = generate(dtype, placement.dims, [dtype, placement](Body& body, const Index& index) {
    return body.load(placement.buffer, dtype, Affine{placement.offset} + dot(index, placement.strides));
  });
  result->kind = Recipe::Kind::view;
  return result;
}

Placement placement_of(const Tensor& tensor) {
  Body scratch;
  const Instruction load = load_of(tensor, scratch, identity_index(tensor->dims.size()));
  Placement placement{.buffer = load.buffer, .dims = tensor->dims, .offset = load.address.offset};
  for (int axis = 0; axis < tensor->rank(); ++axis) placement.strides.push_back(load.address.stride_of_loop(axis));
  return placement;
}

bool is_contiguous(const Tensor& tensor) {
  if (!tensor->in_memory()) return false;
  const Dims strides = placement_of(tensor).strides;
  const Dims wanted = row_major_strides(tensor->dims);
  for (size_t axis = 0; axis < strides.size(); ++axis)
    if (tensor->dims[axis] != 1 && strides[axis] != wanted[axis]) return false;
  return true;
}

Tensor reshape_view(const Tensor& source, const Dims& dims) {
  if (!is_contiguous(source)) return split_axes(source, dims);
  const Placement old = placement_of(source);
  return placed(source->dtype, {old.buffer, dims, row_major_strides(dims), old.offset});
}

Tensor Emitter::allocate(DType dtype, const Dims& dims) {
  const auto buffer = static_cast<BufferId>(program_->buffers.size());
  program_->buffers.push_back({dtype, product(dims), buffer});
  Tensor result = placed(dtype, {buffer, dims, row_major_strides(dims)});
  result->kind = Recipe::Kind::owner;
  return result;
}

Placement Emitter::reserve(DType dtype, const Dims& dims, bool contiguous) {
  Placement placement = placement_of(allocate(dtype, dims));
  if (!contiguous)
    for (Expr& stride : placement.strides) stride = Expr::symbol(program_->add_symbol(), Range::at_least(0));
  return placement;
}

void Emitter::read_scalar(const Tensor& tensor, ValueId symbol) {
  const Tensor first = reindex(tensor, {}, [rank = tensor->rank()](const Index&) { return Index(rank); });
  emit(ReadScalar{placement_of(copy(cast(first, is_float(first->dtype) ? DType::f64 : DType::i64))).buffer, symbol});
}

Tensor Emitter::map(DType dtype, const Dims& dims, std::vector<Tensor> operands, Function function, int cost) {
  for (Tensor& operand : operands) {
    const bool repeated = product(operand->dims) != product(dims);
    if (operand->cost > (repeated ? cheap : max_recipe_cost / std::ssize(operands))) materialize(operand);
    cost += operand->cost;
    operand = broadcast(operand, dims);
  }
  const auto element = [operands = std::move(operands), function = std::move(function)](Body& body,
                                                                                        const Index& index) {
    std::vector<Ref> values;
    values.reserve(operands.size());
    for (const Tensor& operand : operands) values.push_back(operand->element(body, index));
    return function(body, values);
  };
  return generate(dtype, dims, element, cost);
}

Tensor Emitter::map(Opcode opcode, const Tensor& a, const Tensor& b) {
  return map(a->dtype, a->dims, {a, b}, [opcode](Body& body, auto x) { return body.apply(opcode, x[0], x[1]); });
}

Tensor Emitter::cast(const Tensor& source, DType dtype) {
  if (source->dtype == dtype) return source;
  return map(dtype, source->dims, {source}, [dtype](Body& body, auto x) { return body.convert(x[0], dtype); });
}

Tensor Emitter::reduce(Opcode combine, const Tensor& source, const std::vector<bool>& reduced) {
  Kernel kernel;
  Index index;
  add_loops(kernel, index, source->dims, [&](size_t axis) { return !reduced[axis]; });
  kernel.parallel_loops = kernel.loops();
  const Index result_index = index;
  add_loops(kernel, index, source->dims, [&](size_t axis) { return reduced[axis]; });

  Dims dims = source->dims;
  for (size_t axis = 0; axis < dims.size(); ++axis)
    if (reduced[axis]) dims[axis] = 1;
  const Tensor result = allocate(register_type(source->dtype), dims);
  add_store(kernel, result, result_index, source->element(kernel.body, index), combine);
  emit(std::move(kernel));
  return cast(result, source->dtype);
}

Tensor Emitter::reshape(const Tensor& source, const Dims& dims) {
  const Tensor view = reshape_view(source, dims);
  return view ? view : reshape_view(contiguous(source), dims);
}

void Emitter::assign(const Tensor& destination, const Tensor& source, bool in_order) {
  Kernel kernel{.in_order = in_order};
  Index index;
  add_loops(kernel, index, destination->dims, [](size_t) { return true; });
  kernel.parallel_loops = kernel.loops();
  add_store(kernel, destination, index, source->element(kernel.body, index), std::nullopt);
  emit(std::move(kernel));
}

Tensor Emitter::copy(const Tensor& source) {
  Tensor result = allocate(source->dtype, source->dims);
  assign(result, source);
  return result;
}

Tensor Emitter::materialize(const Tensor& tensor) {
  if (!tensor->in_memory()) *tensor = *copy(tensor);
  return tensor;
}

Tensor Emitter::contiguous(const Tensor& tensor) { return is_contiguous(materialize(tensor)) ? tensor : copy(tensor); }

bool Emitter::interferes(const Tensor& tensor, const Tensor& destination, bool allow_in_step) const {
  Kernel scratch;
  Index index;
  add_loops(scratch, index, tensor->dims, [](size_t) { return true; });
  tensor->element(scratch.body, index);
  const BufferId written = placement_of(destination).buffer;
  Body other;
  const std::optional<Instruction> in_step =
      allow_in_step ? std::optional(load_of(destination, other, index)) : std::nullopt;
  return std::ranges::any_of(scratch.body, [&](const Instruction& instruction) {
    return instruction.opcode == Opcode::load && program_->may_overlap(instruction.buffer, written) &&
           instruction != in_step;
  });
}

}  // namespace shapefuzz::compiler
