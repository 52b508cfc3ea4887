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

/// Serves every op whose record says all that its operands need.
Proposal from_record(Draft& draft, const OpRecord& op) {
  const std::optional<ValueId> first = first_operand(draft, op);
  if (!first) return std::nullopt;
  OperandList operands{*first};
  for (const Param& param : std::span(op.params).subspan(1)) {
    const std::optional<Operand> next =
        param.fallback && draft.random().chance(0.3) ? param.fallback : second_operand(draft, op, *first, param.kind);
    if (!next) return std::nullopt;
    operands.push_back(*next);
  }
  if (op.params[0].kind == Param::Kind::value && draft.random().chance(0.15)) std::swap(operands[0], operands[1]);
  return operands;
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
  return OperandList{*input, *mask, some_number(draft, draft.type(*input).dtype)};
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
  table.add({"floor_divide", "remainder"}, division);
  table.add("where", where);
  table.add("masked_fill", masked_fill);
  table.add("to", to);
}

}  // namespace shapefuzz::fuzz
