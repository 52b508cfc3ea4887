#include <algorithm>
#include <numeric>

#include "fuzz/recipes/choices.h"

namespace shapefuzz::fuzz {
namespace {

/// A recipe that picks a tensor, and leaves the other operands to `rest`.
Recipe on_tensor(int min_rank, Proposal (*rest)(Draft&, const Dims&)) {
  return [=](Draft& draft, const OpRecord& op) -> Proposal {
    const std::optional<ValueId> input = some_tensor(draft, dtypes::all, min_rank);
    if (!input || (op.name == "view" && !draft.graph()[*input].contiguous)) return std::nullopt;
    Proposal operands = rest(draft, Dims(draft.type(*input).dims));
    if (operands) operands->insert(operands->begin(), *input);
    return operands;
  };
}

int rank_of(const Dims& dims) { return static_cast<int>(dims.size()); }

/// Splits off what factors it can, may shuffle them, and multiplies runs of them back together.
Proposal regrouped(Draft& draft, const Dims& dims) {
  Random& random = draft.random();
  Dims factors;
  for (const Expr& dim : dims) {
    const bool splits = dim != 2 && mod(dim, 2) == 0 && random.chance(0.6);
    if (splits) factors.emplace_back(2);
    factors.push_back(splits ? floor_div(dim, 2) : dim);
  }
  if (random.chance(0.2)) factors.insert(factors.begin() + random.between(0, std::ssize(factors)), 1);
  if (random.chance(0.4)) random.shuffle(factors);
  Dims shape;
  for (const Expr& factor : factors) {
    if (!shape.empty() && (shape.size() == 4 || random.chance(0.4)))
      shape.back() = shape.back() * factor;
    else
      shape.push_back(factor);
  }
  if (!shape.empty() && random.chance(0.4)) shape[random.below(shape.size())] = -1;
  return OperandList{Operand::list(shape)};
}

Proposal flatten(Draft& draft, const Dims& dims) {
  if (dims.size() < 3 || draft.random().chance(0.3)) return OperandList();
  const int64_t first = draft.random().between(0, rank_of(dims) - 2);
  return OperandList{first, draft.random().between(first + 1, rank_of(dims) - 1)};
}

Proposal permute(Draft& draft, const Dims& dims) {
  std::vector<int> order(dims.size());
  std::iota(order.begin(), order.end(), 0);
  draft.random().shuffle(order);
  return OperandList{Operand::list(order)};
}

Proposal transpose(Draft& draft, const Dims& dims) {
  const int rank = rank_of(dims);
  const int first = draft.random().below(rank);
  return OperandList{either_way(draft, first, rank), (first + 1 + draft.random().below(rank - 1)) % rank};
}

Proposal expand(Draft& draft, const Dims& dims) {
  Dims shape = dims;
  for (Expr& dim : shape) {
    if (dim == 1)
      dim = some_size(draft);
    else if (draft.random().chance(0.5))
      dim = -1;
  }
  if (shape.size() < 4 && (std::ranges::count(dims, 1) == 0 || draft.random().chance(0.2)))
    shape.insert(shape.begin(), some_size(draft));
  return OperandList{Operand::list(shape)};
}

Proposal unsqueeze(Draft& draft, const Dims& dims) {
  return dims.size() < 5 ? Proposal(OperandList{some_axis(draft, rank_of(dims) + 1)}) : std::nullopt;
}

Proposal squeeze(Draft& draft, const Dims& dims) {
  const auto unit = static_cast<int>(std::ranges::find(dims, 1) - dims.begin());
  return OperandList{unit < rank_of(dims) ? either_way(draft, unit, rank_of(dims)) : some_axis(draft, rank_of(dims))};
}

Proposal slice(Draft& draft, const Dims& dims) {
  Random& random = draft.random();
  const auto bound = [&](Range literals) -> Operand {
    if (random.chance(0.4)) return None{};
    if (random.chance(0.3)) return some_size(draft);
    return random.chance(0.3) ? random.between(-3, -1) : random.between(literals.lo, literals.hi);
  };
  return OperandList{some_axis(draft, rank_of(dims)), bound({0, 2}), bound({2, 6}), random.pick({1, 1, 1, 2, 3})};
}

Proposal select(Draft& draft, const Dims& dims) {
  Random& random = draft.random();
  const int axis = random.below(dims.size());
  const int64_t least = dims[axis].range().lo;
  if (least < 1) return std::nullopt;
  const Expr index =
      random.chance(0.25) ? random.pick({dims[axis] - 1, floor_div(dims[axis], 2)}) : random.between(-least, least - 1);
  return OperandList{either_way(draft, axis, rank_of(dims)), index};
}

}  // namespace

void add_views(Recipes& table) {
  table.add({"view", "reshape"}, on_tensor(0, regrouped));
  table.add("flatten", on_tensor(1, flatten));
  table.add({"alias", "contiguous"}, on_tensor(1, [](Draft&, const Dims&) -> Proposal { return OperandList(); }));
  table.add("permute", on_tensor(2, permute));
  table.add("transpose", on_tensor(2, transpose));
  table.add("expand", on_tensor(0, expand));
  table.add("unsqueeze", on_tensor(0, unsqueeze));
  table.add("squeeze", on_tensor(1, squeeze));
  table.add("slice", on_tensor(1, slice));
  table.add("select", on_tensor(1, select));
}

}  // namespace shapefuzz::fuzz
