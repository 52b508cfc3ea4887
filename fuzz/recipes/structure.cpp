#include "fuzz/recipes/structure.h"

namespace shapefuzz::fuzz {

Subject subject(const Draft& draft, ValueId id) { return {id, draft.type(id).dtype, draft.type(id).dims}; }

Recipe on_tensor(int min_rank, std::function<Proposal(Draft&, const Subject&)> rest) {
  return [min_rank, rest = std::move(rest)](Draft& draft, const OpRecord& op) -> Proposal {
    const std::optional<ValueId> input = some_tensor(draft, op.dtypes, min_rank);
    if (!input) return std::nullopt;
    Proposal operands = rest(draft, subject(draft, *input));
    if (operands) operands->insert(operands->begin(), *input);
    return operands;
  };
}

Proposal all_of(std::initializer_list<std::optional<Operand>> operands) {
  OperandList all;
  for (const std::optional<Operand>& operand : operands) {
    if (!operand) return std::nullopt;
    all.push_back(*operand);
  }
  return all;
}

std::optional<int> axis_where(Draft& draft, const Dims& dims, const std::function<bool(const Expr&)>& accept) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(dims); ++axis)
    if (accept(dims[axis])) axes.push_back(axis);
  return axes.empty() ? std::nullopt : std::optional(draft.random().pick(axes));
}

std::pair<int, int> two_axes(Draft& draft, int rank) {
  const int first = draft.random().below(rank);
  return {either_way(draft, first, rank), (first + 1 + draft.random().below(rank - 1)) % rank};
}

std::optional<ValueId> indices_into(Draft& draft, const Expr& length, bool from_either_end,
                                    const std::function<std::optional<ValueId>(Range)>& supply) {
  const int64_t least = length.range().lo;
  if (least < 1) return std::nullopt;
  if (length.constant() || !draft.allows("remainder") || (from_either_end && draft.random().chance(0.3)))
    return supply({from_either_end ? -least : 0, least - 1});
  const std::optional<ValueId> wide = supply({0, 40});
  return wide ? helper(draft, "remainder", {*wide, length}) : std::nullopt;
}

std::optional<ValueId> indices_into(Draft& draft, const Expr& length, bool from_either_end, const Dims& dims) {
  if (!draft.can_supply(dims)) return std::nullopt;
  return indices_into(draft, length, from_either_end,
                      [&](Range range) { return draft.add_input(DType::i64, dims, range); });
}

}  // namespace shapefuzz::fuzz
