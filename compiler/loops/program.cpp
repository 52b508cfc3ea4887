#include "compiler/loops/program.h"

namespace shapefuzz::compiler {

std::optional<ValueId> Program::own_symbol(const Expr& expr) const {
  const std::optional<ValueId> symbol = expr.as_symbol();
  return symbol && index_of(*symbol) >= first_own_symbol ? symbol : std::nullopt;
}

bool Program::may_overlap(BufferId a, BufferId b) const {
  return buffers[a].memory == buffers[b].memory || buffers[a].memory == any_memory || buffers[b].memory == any_memory;
}

std::vector<bool> Program::escaping_buffers() const {
  std::vector<bool> escapes(buffers.size());
  for (const auto* ends : {&inputs, &outputs})
    for (const auto& end : *ends)
      if (const auto* placement = std::get_if<Placement>(&end)) escapes[placement->buffer] = true;
  for (const Step& step : steps)
    if (const auto* alias = std::get_if<Alias>(&step))
      for (const auto& [target, source] : alias->moves) escapes[target.buffer] = escapes[source.buffer] = true;
  return escapes;
}

bool only_computes(const Step& step) {
  return std::holds_alternative<Kernel>(step) || std::holds_alternative<MatrixProduct>(step) ||
         std::holds_alternative<Sort>(step);
}

Accesses accesses(const Step& step) {
  if (const auto* sort = std::get_if<Sort>(&step)) return {{sort->keys.buffer}, {sort->order}};
  if (const auto* compaction = std::get_if<Compaction>(&step))
    return {{compaction->mask.buffer}, {compaction->coordinates}};
  if (const auto* product = std::get_if<MatrixProduct>(&step))
    return {{product->left.buffer, product->right.buffer}, {product->result.buffer}};
  if (const auto* read = std::get_if<ReadScalar>(&step)) return {{read->buffer}, {}};
  Accesses found;
  if (const auto* kernel = std::get_if<Kernel>(&step)) {
    for (const Instruction& instruction : kernel->body)
      if (instruction.opcode == Opcode::load) found.reads.push_back(instruction.buffer);
    for (const Store& store : kernel->stores) found.writes.push_back(store.buffer);
  }
  return found;
}

void rewrite_loops(Kernel& kernel, const Index& loops) {
  std::vector<bool> needed(kernel.body.size());
  const auto need_variables = [&](const Affine& address) {
    for (const Affine::Term& term : address.terms)
      if (!term.variable.is_loop) needed[term.variable.index] = true;
  };
  for (const Store& store : kernel.stores) {
    needed[store.value] = true;
    need_variables(store.address);
  }
  for (Ref ref = kernel.body.size(); ref-- > 0;) {
    if (!needed[ref]) continue;
    need_variables(kernel.body[ref].address);
    for (const Ref operand : kernel.body[ref].operands)
      if (operand >= 0) needed[operand] = true;
  }

  Body body;
  std::vector<Ref> new_refs(needed.size());
  for (Ref ref = 0; ref < kernel.body.size(); ++ref)
    if (needed[ref]) new_refs[ref] = body.add(remapped(kernel.body[ref], new_refs, loops));
  for (Store& store : kernel.stores) {
    store.address = remapped(store.address, new_refs, loops);
    store.value = new_refs[store.value];
  }
  kernel.body = std::move(body);
}

std::vector<const Affine*> affine_uses(const Kernel& kernel) {
  std::vector<const Affine*> uses;
  for (const Instruction& instruction : kernel.body)
    if (!instruction.address.terms.empty()) uses.push_back(&instruction.address);
  for (const Store& store : kernel.stores) uses.push_back(&store.address);
  return uses;
}

}  // namespace shapefuzz::compiler
