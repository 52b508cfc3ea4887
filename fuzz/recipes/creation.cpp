#include "fuzz/recipes/choices.h"

namespace shapefuzz::fuzz {
namespace {

Operand some_shape(Draft& draft) {
  Dims dims(draft.random().pick({0, 1, 1, 2, 2, 2, 3}));
  for (Expr& dim : dims) dim = some_size(draft);
  return Operand::list(dims);
}

Proposal full(Draft& draft, const OpRecord& op) {
  const std::optional<DType> dtype = some_dtype(draft, op.dtypes);
  if (!dtype) return std::nullopt;
  return OperandList{some_shape(draft), some_number(draft, *dtype),
                     draft.random().chance(0.7) ? Operand(*dtype) : None{}};
}

Proposal new_full(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<ValueId> model = some_tensor(draft);
  if (!model) return std::nullopt;
  return OperandList{*model, some_shape(draft), some_number(draft, draft.type(*model).dtype)};
}

/// Narrower dtypes cannot count up to every size.
Proposal arange(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<DType> dtype = some_dtype(draft, {DType::i32, DType::i64, DType::f32, DType::f64});
  if (!dtype) return std::nullopt;
  return OperandList{some_size(draft), *dtype};
}

Proposal item(Draft& draft, const OpRecord& /*op*/) {
  std::optional<ValueId> input = some_tensor(draft, draft.random().chance(0.7) ? dtypes::integral : dtypes::all);
  if (input && product(draft.type(*input).dims) != 1)
    input = helper(draft, draft.random().pick({"sum", "sum", "amax"}), {*input});
  return input ? Proposal(OperandList{*input}) : std::nullopt;
}

}  // namespace

void add_creation(Recipes& table) {
  table.add("full", full);
  table.add("new_full", new_full);
  table.add("arange", arange);
  table.add("item", item);
}

}  // namespace shapefuzz::fuzz
