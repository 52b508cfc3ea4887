#include <algorithm>

#include "fuzz/recipes/choices.h"

namespace shapefuzz::fuzz {
namespace {

/// Ops that compute in floats take integers too, by promotion.
std::optional<ValueId> first_operand(Draft& draft, const OpRecord& op) {
  return some_tensor(draft, draft.random().chance(0.1) ? dtypes::all : op.dtypes);
}

std::optional<Operand> second_operand(Draft& draft, const OpRecord& op, ValueId first, Param::Kind kind) {
  const Type type = draft.type(first);
  if (kind == Param::Kind::tensor || (kind == Param::Kind::value && draft.random().chance(0.65)))
    return broadcastable_tensor(draft, type.dims, op.dtypes, type.dtype, true);
  if (kind == Param::Kind::number) return some_number(draft, type.dtype);
  // Unlike a number that is stored, one that is computed with may be of any kind and size.
  const auto item =
      existing_value(draft, [&](ValueId id) { return !draft.type(id).is_tensor && draft.facts(id).readers == 0; });
  if (item && is_float(type.dtype)) return draft.graph().operand(*item);
  return some_number(draft, op.dtypes.contains(DType::f32) && draft.random().chance(0.15) ? DType::f32 : type.dtype);
}

/// Serves every op whose record says all that its operands need. Options that are not numbers keep their defaults.
Proposal from_record(Draft& draft, const OpRecord& op) {
  const std::optional<ValueId> first = first_operand(draft, op);
  if (!first) return std::nullopt;
  OperandList operands{*first};
  for (const Param& param : std::span(op.params).subspan(1)) {
    const bool is_drawn = param.kind == Param::Kind::number || param.kind == Param::Kind::value;
    const bool is_default =
        param.fallback && (!is_drawn || draft.random().chance(param.fallback == Operand(1) ? 0.8 : 0.3));
    const std::optional<Operand> next = is_default ? param.fallback : second_operand(draft, op, *first, param.kind);
    if (!next) return std::nullopt;
    operands.push_back(*next);
  }
  if (op.params[0].kind == Param::Kind::value && draft.random().chance(0.15)) std::swap(operands[0], operands[1]);
  return operands;
}

/// Now and then gives the last parameter one of `choices`.
Recipe with_option(OperandList choices) {
  return [choices = std::move(choices)](Draft& draft, const OpRecord& op) {
    Proposal operands = from_record(draft, op);
    if (operands && draft.random().chance(0.35)) operands->back() = draft.random().pick(choices);
    return operands;
  };
}

/// Squeezes a tensor into the domain of a function, unless it may be there already.
Recipe after(std::string_view squeeze) {
  return [squeeze](Draft& draft, const OpRecord& op) -> Proposal {
    Proposal operands = from_record(draft, op);
    if (!operands || draft.random().chance(0.3)) return operands;
    if (const auto inside = helper(draft, squeeze, {operands->front()})) operands->front() = *inside;
    return operands;
  };
}

/// Compilers rewrite the common exponents.
Proposal power(Draft& draft, const OpRecord& op) {
  Proposal operands = from_record(draft, op);
  if (operands && draft.random().chance(0.5))
    operands->back() = draft.random().pick<Operand>({2, 2, 3, 4, 0, 1, -1, -2, 0.5, -0.5, 2.0, 1.5});
  return operands;
}

/// PyTorch refuses a bound that the dtype cannot hold.
Proposal clamp(Draft& draft, const OpRecord& op) {
  const std::optional<ValueId> input = some_tensor(draft);
  if (!input) return std::nullopt;
  const auto kind = draft.random().chance(0.25) ? Param::Kind::tensor : Param::Kind::number;
  OperandList operands{*input};
  for (const Param& param : std::span(op.params).subspan(1)) {
    const auto bound =
        param.fallback && draft.random().chance(0.3) ? param.fallback : second_operand(draft, op, *input, kind);
    if (!bound) return std::nullopt;
    operands.push_back(*bound);
  }
  return operands;
}

/// A number, or a tensor of rank 0, to store in `input`.
Operand filler(Draft& draft, ValueId input) {
  const DType dtype = draft.type(input).dtype;
  const std::optional<ValueId> tensor = draft.random().chance(0.2) ? tensor_of(draft, dtype, {}) : std::nullopt;
  return tensor ? *tensor : some_number(draft, dtype);
}

Proposal fill(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<ValueId> input = some_tensor(draft);
  return input ? Proposal({*input, filler(draft, *input)}) : std::nullopt;
}

/// An integer divisor must not be zero, nor -1, which overflows.
Proposal division(Draft& draft, const OpRecord& op) {
  Random& random = draft.random();
  const std::optional<ValueId> first = some_tensor(draft, op.dtypes);
  if (!first) return std::nullopt;
  const Type type = draft.type(*first);
  if (is_float(type.dtype)) {
    const std::optional<Operand> divisor = second_operand(draft, op, *first, Param::Kind::value);
    return divisor ? Proposal({*first, *divisor}) : std::nullopt;
  }
  if (random.chance(0.4) && draft.can_supply(type.dims)) {
    const Range range = type.dtype == DType::u8 || random.chance(0.6) ? Range{1, 5} : Range{-5, -2};
    return OperandList{*first, draft.add_input(type.dtype, type.dims, range)};
  }
  if (const Expr size = some_size(draft) + 1; random.chance(0.3) && info(type.dtype).range.contains(size.range()))
    return OperandList{*first, size};
  return OperandList{*first, random.between(2, 7) * (type.dtype != DType::u8 && random.chance(0.25) ? -1 : 1)};
}

Proposal div(Draft& draft, const OpRecord& op) {
  if (draft.random().chance(0.8)) return from_record(draft, op);
  Proposal operands = division(draft, op);
  if (operands) operands->emplace_back(std::string(draft.random().pick({"floor", "trunc"})));
  return operands;
}

Proposal where(Draft& draft, const OpRecord& op) {
  const std::optional<ValueId> taken = some_tensor(draft);
  if (!taken) return std::nullopt;
  const std::optional<ValueId> mask = some_mask(draft, *taken);
  const auto kind = draft.random().chance(0.7) ? Param::Kind::tensor : Param::Kind::number;
  const std::optional<Operand> other = second_operand(draft, op, *taken, kind);
  if (!mask || !other) return std::nullopt;
  return draft.random().chance(0.7) ? OperandList{*mask, *taken, *other} : OperandList{*mask, *other, *taken};
}

Proposal masked_fill(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<ValueId> input = some_tensor(draft);
  const std::optional<ValueId> mask = input ? some_mask(draft, *input) : std::nullopt;
  if (!input || !mask) return std::nullopt;
  return OperandList{*input, *mask, filler(draft, *input)};
}

Proposal prelu(Draft& draft, const OpRecord& op) {
  const std::optional<ValueId> input = some_tensor(draft, op.dtypes);
  if (!input) return std::nullopt;
  const Type type = draft.type(*input);
  const auto weight = tensor_of(draft, type.dtype, {type.rank() > 1 && draft.random().chance(0.7) ? type.dims[1] : 1});
  return weight ? Proposal({*input, *weight}) : std::nullopt;
}

Proposal glu(Draft& draft, const OpRecord& op) {
  std::optional<ValueId> input = some_tensor(draft, op.dtypes, 1);
  if (!input) return std::nullopt;
  const int axis = some_axis(draft, draft.type(*input).rank());
  if (draft.random().chance(0.5)) input = helper(draft, "cat", {OperandList{*input, *input}, axis});
  return input ? Proposal({*input, axis}) : std::nullopt;
}

/// For parameters that only some values are valid for, which a symbolic number could leave.
Proposal with_literals(Draft& draft, const OpRecord& op) {
  Proposal operands = from_record(draft, op);
  if (!operands) return std::nullopt;
  const auto is_symbolic = [](const Operand& x) {
    return x.is<ValueId>() || (x.is<Expr>() && !x.as<Expr>().constant());
  };
  return std::ranges::any_of(std::span(*operands).subspan(1), is_symbolic) ? std::nullopt : operands;
}

Proposal to(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<ValueId> input = some_tensor(draft);
  const std::optional<DType> dtype = some_dtype(draft, dtypes::all);
  return input && dtype ? Proposal({*input, *dtype}) : std::nullopt;
}

}  // namespace

void add_pointwise(Recipes& table) {
  for (const OpRecord& op : all_ops())
    if (op.family == Family::pointwise) table.add(op.name, from_record);
  table.add({"floor_divide", "remainder", "fmod"}, division);
  table.add("div", div);
  table.add("pow", power);
  table.add("round", with_option({-1, 0, 1, 2}));
  table.add("gelu", with_option({std::string("tanh")}));
  table.add({"asin", "acos", "atanh"}, after("sin"));
  table.add("acosh", after("cosh"));
  table.add("logit", after("sigmoid"));
  table.add({"clamp", "clamp_min", "clamp_max"}, clamp);
  table.add({"celu", "hardtanh", "softshrink"}, with_literals);
  table.add("prelu", prelu);
  table.add("glu", glu);
  table.add("fill", fill);
  table.add("where", where);
  table.add("masked_fill", masked_fill);
  table.add("to", to);
}

}  // namespace shapefuzz::fuzz
