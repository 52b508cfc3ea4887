// What graph capture has to get right: branches, loops, graph breaks, and values that reach the graph as attributes.
#include <algorithm>

#include "fuzz/growth.h"
#include "fuzz/motifs/motifs.h"
#include "fuzz/recipes/choices.h"
#include "ir/infer.h"

namespace shapefuzz::fuzz {
namespace {

bool may_break_graph(const Draft& draft) {
  const Options& options = draft.test().options;
  const auto fullgraph = options.find("fullgraph");
  return draft.settings().appetite.python && (fullgraph == options.end() || fullgraph->second != "true");
}

/// Fills `region` with an op or two that lead from `x` to a new tensor of its type.
bool fill(Draft& draft, Region& region, ValueId x) {
  constexpr int tries = 8;
  const auto may_keep_type = [](const OpRecord& op) {
    return op.family == Family::pointwise || op.name == "softmax" || op.name == "cumsum" || op.name == "flip";
  };
  const size_t first = draft.nodes().size();
  ValueId latest = x;
  for (int i = 0, wanted = draft.random().pick({1, 1, 2}); i < tries && wanted > 0; ++i) {
    const size_t before = draft.nodes().size();
    const OpRecord* op = some_op(draft, may_keep_type);
    if (op == nullptr || !add_op(draft, *op, latest, Writing::never)) continue;
    const Node& node = draft.nodes().back();
    if (node.aliasing == Aliasing::fresh && draft.type(node.results.front()) == draft.type(x)) {
      latest = node.results.front();
      --wanted;
    } else {
      draft.truncate(before);
    }
  }
  region.nodes = draft.truncate(first);
  region.outputs = {latest};
  return latest != x;
}

std::optional<Operand> condition_on_data(Draft& draft, ValueId x) {
  const std::optional<ValueId> total = helper(draft, "sum", {x});
  return total ? helper(draft, "gt", {*total, draft.random().pick({0.3, -1.7, 5.5})}) : std::nullopt;
}

std::optional<Operand> condition_on_numbers(Draft& draft) {
  Random& random = draft.random();
  if (random.chance(0.15)) return draft.add_scalar_input(DType::boolean);
  if (const auto number = random.chance(0.2) ? changing_float(draft) : std::nullopt)
    return helper(draft, "number_lt", {*number, 1.25});
  const Expr size = some_size(draft);
  if (size.constant()) return std::nullopt;
  switch (random.below(4)) {
    case 0: return helper(draft, "number_eq", {mod(size, 2), 0});
    case 1: return helper(draft, random.pick({"number_eq", "number_le"}), {size, some_size(draft)});
    default: return helper(draft, "number_lt", {size, random.between(3, 9)});
  }
}

bool add_branch(Draft& draft, ValueId x) {
  const targets::Appetite& appetite = draft.settings().appetite;
  // Even without a compiler, torch.cond traces its branches, which is slow.
  const bool is_cond = draft.random().chance(appetite.python && !appetite.recompiles ? 0.01 : 0.4);
  const bool on_data = appetite.onnx || draft.random().chance(is_cond ? 0.7 : may_break_graph(draft) ? 0.15 : 0);
  const std::optional<Operand> condition = on_data ? condition_on_data(draft, x) : condition_on_numbers(draft);
  if (!condition) return false;
  Node node = make_node(is_cond ? "cond" : "if", {*condition});
  node.regions.resize(2);
  // A Python branch may also leave the tensor as it is.
  const bool filled =
      fill(draft, node.regions[0], x) && (fill(draft, node.regions[1], x) || (appetite.python && !is_cond));
  return filled && draft.add(std::move(node));
}

bool add_loop(Draft& draft, ValueId x) {
  if (draft.settings().appetite.onnx) return false;
  const bool is_literal = draft.is_differentiable() || draft.random().chance(0.4);
  Node node = make_node("loop", {is_literal ? draft.random().between(2, 3) : min(some_size(draft), 4), OperandList{x}});
  draft.open_loop(node);
  Region& body = node.regions.front();
  const bool filled = fill(draft, body, body.inputs.back());
  for (const ValueId local : body.inputs) draft.hide(local);
  return filled && draft.add(std::move(node));
}

bool add_graph_break(Draft& draft, ValueId x) {
  // A break with nothing before it splits nothing.
  return may_break_graph(draft) && !draft.nodes().empty() && helper(draft, "graph_break", {x});
}

bool add_attribute(Draft& draft, ValueId x) {
  if (!may_break_graph(draft)) return false;
  Random& random = draft.random();
  const DType dtype = random.pick({DType::i64, DType::f64, DType::boolean});
  // Dynamo compiles again for each shape of a tensor that is an attribute.
  const ValueId argument =
      random.chance(0.2) ? draft.add_input(draft.type(x).dtype, {}) : draft.add_scalar_input(dtype);
  const std::optional<ValueId> attribute = helper(draft, "attribute", {draft.graph().operand(argument)});
  return attribute && helper(draft, random.pick({"mul", "add"}), {x, draft.graph().operand(*attribute)});
}

}  // namespace

bool add_control_flow(Draft& draft) {
  const size_t before = draft.nodes().size();
  const std::optional<ValueId> x = some_tensor(draft, dtypes::numbers);
  const auto add = draft.random().pick({add_branch, add_branch, add_loop, add_graph_break, add_attribute});
  if (x && add(draft, *x)) return true;
  draft.truncate(before);
  return false;
}

}  // namespace shapefuzz::fuzz
