#include "compiler/loops/body.h"

#include <algorithm>
#include <bit>

namespace shapefuzz::compiler {

Ref Body::add(Instruction instruction) {
  const auto ref = static_cast<Ref>(std::ranges::find(instructions_, instruction) - instructions_.begin());
  if (ref == size()) instructions_.push_back(std::move(instruction));
  return ref;
}

Ref Body::constant(double value, DType type) {
  if (!is_float(type)) return cast(index({static_cast<int64_t>(value)}), type);
  return cast(apply(Opcode::bits, index({std::bit_cast<int64_t>(value)})), type);
}

Ref Body::load(BufferId buffer, DType dtype, Affine address) {
  return cast(add({.opcode = Opcode::load, .type = dtype, .address = std::move(address), .buffer = buffer}),
              register_type(dtype));
}

Ref Body::cast(Ref value, DType to) {
  if (type(value) == to) return value;
  if (is_half(to)) value = cast(value, DType::f32);
  return add({.opcode = Opcode::cast, .type = to, .operands = {value, -1, -1}});
}

Ref Body::apply(Opcode opcode, Ref a, Ref b) {
  DType result = type(a);
  if (opcode == Opcode::equal || opcode == Opcode::less || opcode == Opcode::at_most) result = DType::boolean;
  if (opcode == Opcode::bits) result = DType::f64;
  return add({.opcode = opcode, .type = result, .operands = {a, b, -1}});
}

Ref Body::math(std::string_view function, Ref a, Ref b) {
  return add({.opcode = Opcode::math, .type = type(a), .operands = {a, b, -1}, .detail = function});
}

Ref Body::select(Ref condition, Ref taken, Ref other) {
  return add({.opcode = Opcode::select, .type = type(taken), .operands = {condition, taken, other}});
}

Ref Body::require(Ref value, Ref condition, std::string_view message) {
  return add({.opcode = Opcode::require, .type = type(value), .operands = {value, condition, -1}, .detail = message});
}

Affine remapped(const Affine& address, const std::vector<Ref>& new_refs, const Index& loops) {
  return address.substitute([&](Affine::Variable variable) {
    if (!variable.is_loop) return Affine::computed(new_refs[variable.index]);
    return loops.empty() ? Affine::loop(variable.index) : loops[variable.index];
  });
}

Instruction remapped(Instruction instruction, const std::vector<Ref>& new_refs, const Index& loops) {
  for (Ref& operand : instruction.operands)
    if (operand >= 0) operand = new_refs[operand];
  instruction.address = remapped(instruction.address, new_refs, loops);
  return instruction;
}

}  // namespace shapefuzz::compiler
