#include "fuzz/recipes/choices.h"

namespace shapefuzz::fuzz {
namespace {

Operand some_shape(Draft& draft) {
  Dims dims(draft.random().pick({0, 1, 1, 2, 2, 2, 3}));
  for (Expr& dim : dims) dim = some_size(draft);
  return Operand::list(dims);
}

/// Serves the ops that fill a tensor with one value, and `eye`.
Proposal filled(Draft& draft, const OpRecord& op) {
  const bool has_model = op.params[0].kind == Param::Kind::tensor;
  const std::optional<ValueId> model = has_model ? some_tensor(draft) : std::nullopt;
  const bool names_dtype = draft.random().chance(has_model ? 0.2 : 0.7);
  const std::optional<DType> dtype = model && !names_dtype ? draft.type(*model).dtype : some_dtype(draft, op.dtypes);
  if (!dtype || has_model != model.has_value()) return std::nullopt;
  OperandList operands;
  for (const Param& param : op.params) {
    switch (param.kind) {
      case Param::Kind::tensor: operands.emplace_back(*model); break;
      case Param::Kind::sizes: operands.push_back(some_shape(draft)); break;
      case Param::Kind::size: operands.emplace_back(some_size(draft)); break;
      case Param::Kind::number: operands.push_back(some_number(draft, *dtype)); break;
      default: operands.push_back(names_dtype ? Operand(*dtype) : None{});
    }
  }
  return operands;
}

/// Narrower dtypes cannot count up to every size.
constexpr DTypeSet counting{DType::i32, DType::i64, DType::f32, DType::f64};

Proposal arange(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<DType> dtype = some_dtype(draft, counting);
  if (!dtype) return std::nullopt;
  return OperandList{some_size(draft), *dtype};
}

Proposal arange_start(Draft& draft, const OpRecord& /*op*/) {
  Random& random = draft.random();
  const std::optional<DType> dtype = some_dtype(draft, counting);
  if (!dtype) return std::nullopt;
  if (is_float(*dtype) && random.chance(0.3))
    return OperandList{random.pick({-1.5, 0.0, 0.1}), random.pick({1.0, 2.7}), random.pick({0.1, 0.25, 0.7}), *dtype};
  const Expr start = random.chance(0.5) ? some_size(draft) : random.between(-3, 3);
  const int step = random.pick({1, 1, 2, 3, -1, -2});
  return OperandList{start, start + (some_size(draft) * (step > 0 ? 1 : -1)), step, *dtype};
}

Proposal linspace(Draft& draft, const OpRecord& op) {
  const std::optional<DType> dtype = some_dtype(draft, op.dtypes);
  if (!dtype) return std::nullopt;
  return OperandList{some_number(draft, *dtype), some_number(draft, *dtype), some_size(draft), *dtype};
}

Proposal item(Draft& draft, const OpRecord& /*op*/) {
  std::optional<ValueId> input = some_tensor(draft, draft.random().chance(0.7) ? dtypes::integral : dtypes::all);
  if (input && product(draft.type(*input).dims) != 1)
    input = helper(draft, draft.random().pick({"sum", "sum", "amax"}), {*input});
  return input ? Proposal(OperandList{*input}) : std::nullopt;
}

}  // namespace

void add_creation(Recipes& table) {
  for (const OpRecord& op : all_ops())
    if (op.family == Family::creation) table.add(op.name, filled);
  table.add("arange_start", arange_start);
  table.add("linspace", linspace);
  table.add("arange", arange);
  table.add("item", item);
}

}  // namespace shapefuzz::fuzz
