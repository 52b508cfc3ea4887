#include "fuzz/recipes/choices.h"

namespace shapefuzz::fuzz {
namespace {

Proposal reduction(Draft& draft, const OpRecord& op) {
  Random& random = draft.random();
  const std::optional<ValueId> input = some_tensor(draft, op.dtypes, random.chance(0.97) ? 1 : 0);
  if (!input) return std::nullopt;
  const int rank = draft.type(*input).rank();
  const Param& dim = op.params[1];
  if (dim.fallback && random.chance(0.2)) return OperandList{*input};

  OperandList operands{*input, some_axis(draft, rank)};
  if (dim.kind == Param::Kind::constants && rank > 1 && random.chance(0.3)) {
    OperandList axes;
    for (int axis = 0; axis < rank; ++axis)
      if (random.chance(0.6)) axes.emplace_back(either_way(draft, axis, rank));
    if (!axes.empty()) operands[1] = axes;
  }
  if (op.params.size() > 2) operands.emplace_back(random.chance(0.35));
  return operands;
}

Proposal matmul(Draft& draft, const OpRecord& op) {
  Random& random = draft.random();
  const std::optional<ValueId> known = some_tensor(draft, random.chance(0.85) ? dtypes::floats : op.dtypes, 1);
  if (!known) return std::nullopt;
  const Type type = draft.type(*known);
  if (type.rank() > 1 && random.chance(0.2))
    if (const auto mirror = helper(draft, "transpose", {*known, -1, -2})) return OperandList{*known, *mirror};

  const bool on_left = random.chance(0.7);
  Dims dims{on_left || type.rank() == 1 ? type.dims.back() : type.dims.end()[-2]};
  if (random.chance(0.85)) {
    dims.insert(on_left ? dims.end() : dims.begin(), some_dim(draft));
    if (type.rank() > 2 && random.chance(0.6))
      for (int axis = type.rank() - 2; axis-- > 0;) dims.insert(dims.begin(), random.chance(0.8) ? type.dims[axis] : 1);
  }
  const std::optional<ValueId> other = tensor_of(draft, type.dtype, dims);
  if (!other) return std::nullopt;
  return on_left ? OperandList{*known, *other} : OperandList{*other, *known};
}

Proposal linear(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<ValueId> input = some_tensor(draft, dtypes::floats, 1);
  if (!input) return std::nullopt;
  const Type& type = draft.type(*input);
  const Expr features = some_dim(draft);
  const std::optional<ValueId> weight = tensor_of(draft, type.dtype, {features, type.dims.back()});
  if (!weight) return std::nullopt;
  const std::optional<ValueId> bias =
      draft.random().chance(0.7) ? tensor_of(draft, type.dtype, {features}) : std::nullopt;
  return OperandList{*input, *weight, bias ? Operand(*bias) : None{}};
}

}  // namespace

void add_reductions(Recipes& table) {
  for (const OpRecord& op : all_ops())
    if (op.family == Family::reduction) table.add(op.name, reduction);
  table.add("matmul", matmul);
  table.add("linear", linear);
}

}  // namespace shapefuzz::fuzz
