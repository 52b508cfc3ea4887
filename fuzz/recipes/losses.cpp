#include "fuzz/recipes/choices.h"

namespace shapefuzz::fuzz {
namespace {

/// Adds the options of a loss to its input and target. A weight has the dims `weighted`.
Proposal with_options(Draft& draft, const OpRecord& op, ValueId input, ValueId target, const Dims& weighted) {
  Random& random = draft.random();
  OperandList operands{input, target};
  for (const Param& param : std::span(op.params).subspan(2)) {
    Operand option = *param.fallback;
    if (param.name == "reduction") {
      option = std::string(random.pick({"none", "none", "sum", op.name == "kl_div" ? "batchmean" : "mean"}));
    } else if (random.chance(0.35)) {
      if (param.kind == Param::Kind::number) option = random.pick({0.0, 0.1, 0.5, 1.0});
      if (param.kind == Param::Kind::flag) option = true;
      if (param.kind == Param::Kind::constant) option = random.between(0, 2);
      if (param.kind == Param::Kind::tensor)
        if (const auto weight = tensor_of(draft, draft.type(input).dtype, weighted)) option = *weight;
    }
    operands.push_back(std::move(option));
  }
  return operands;
}

/// Between 0 and 1 whatever the data, which `binary_cross_entropy` insists on.
std::optional<ValueId> probabilities(Draft& draft, ValueId source) {
  const std::optional<ValueId> share = helper(draft, "sigmoid", {source});
  return share ? helper(draft, "nan_to_num", {*share}) : std::nullopt;
}

Proposal elementwise(Draft& draft, const OpRecord& op) {
  std::optional<ValueId> input = some_tensor(draft, dtypes::floats);
  if (!input) return std::nullopt;
  const Type type = draft.type(*input);
  std::optional<ValueId> target = tensor_of(draft, type.dtype, type.dims);
  if (target && op.name == "binary_cross_entropy") {
    input = probabilities(draft, *input);
    target = probabilities(draft, *target);
  } else if (target && !op.name.ends_with("_loss")) {
    target = helper(draft, "sigmoid", {*target});
  }
  if (!input || !target) return std::nullopt;
  return with_options(draft, op, *input, *target, type.rank() == 0 ? Dims{} : Dims{type.dims.back()});
}

Proposal classification(Draft& draft, const OpRecord& op) {
  const std::optional<ValueId> input = some_tensor(draft, op.dtypes, 1);
  if (!input) return std::nullopt;
  Type type = draft.type(*input);
  const int axis = type.rank() > 1 ? 1 : 0;
  const Expr classes = type.dims[axis];
  if (classes.range().lo < 1) return std::nullopt;
  std::optional<ValueId> target;
  if (op.name == "cross_entropy" && draft.random().chance(0.3)) {
    target = tensor_of(draft, type.dtype, type.dims);
  } else if (type.dims.erase(type.dims.begin() + axis); draft.can_supply(type.dims)) {
    const bool is_fixed = classes.range().is_point();
    target = draft.add_input(DType::i64, type.dims, Range{0, is_fixed ? classes.range().lo - 1 : 9});
    if (!is_fixed) target = helper(draft, "remainder", {*target, classes});
  }
  return target ? with_options(draft, op, *input, *target, {classes}) : std::nullopt;
}

}  // namespace

void add_losses(Recipes& table) {
  table.add({"mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "kl_div", "binary_cross_entropy",
             "binary_cross_entropy_with_logits"},
            elementwise);
  table.add({"nll_loss", "cross_entropy"}, classification);
}

}  // namespace shapefuzz::fuzz
