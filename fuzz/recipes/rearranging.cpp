#include <algorithm>

#include "fuzz/recipes/structure.h"

namespace shapefuzz::fuzz {
namespace {

OperandList some_axes(Draft& draft, int rank) {
  OperandList axes;
  const int certain = draft.random().below(rank);
  for (int axis = 0; axis < rank; ++axis)
    if (axis == certain || draft.random().chance(0.3)) axes.emplace_back(either_way(draft, axis, rank));
  return axes;
}

Expr some_count(Draft& draft) {
  return draft.random().chance(0.2) ? some_size(draft) : draft.random().pick({1, 1, 2, 2, 3});
}

/// Of either sign.
Expr some_offset(Draft& draft) {
  return draft.random().chance(0.2) ? some_size(draft) - 1 : draft.random().between(-3, 3);
}

Proposal flip(Draft& draft, const Subject& x) { return all_of({some_axes(draft, x.rank())}); }

Proposal rot90(Draft& draft, const Subject& x) {
  const auto [first, second] = two_axes(draft, x.rank());
  return OperandList{draft.random().between(-1, 4), OperandList{first, second}};
}

Proposal roll(Draft& draft, const Subject& x) {
  if (draft.random().chance(0.2)) return OperandList{some_offset(draft)};
  const OperandList axes = some_axes(draft, x.rank());
  OperandList shifts(axes.size());
  for (Operand& shift : shifts) shift = some_offset(draft);
  return OperandList{shifts, axes};
}

Proposal counts(Draft& draft, int how_many) {
  OperandList all(how_many);
  for (Operand& count : all) count = some_count(draft);
  return all_of({all});
}

Proposal repeat(Draft& draft, const Subject& x) {
  return counts(draft, x.rank() + static_cast<int>(x.rank() < 4 && draft.random().chance(0.3)));
}

Proposal tile(Draft& draft, const Subject& x) {
  return counts(draft, 1 + draft.random().below(std::min(x.rank() + 1, 4)));
}

Proposal repeat_interleave(Draft& draft, const Subject& x) {
  const int axis = draft.random().below(x.rank());
  if (draft.random().chance(0.2)) return OperandList{some_count(draft)};
  if (draft.random().chance(0.3) && draft.can_supply({x.dims[axis]}))
    return OperandList{draft.add_input(DType::i64, {x.dims[axis]}, Range{0, 2}), axis};
  return OperandList{some_count(draft), either_way(draft, axis, x.rank())};
}

Proposal stack(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<ValueId> first = some_tensor(draft);
  if (!first || draft.type(*first).rank() > 3) return std::nullopt;
  const Subject x = subject(draft, *first);
  OperandList parts{x.id};
  for (int more = draft.random().pick({1, 1, 2}); more > 0; --more)
    parts.emplace_back(tensor_of(draft, x.dtype, x.dims).value_or(x.id));
  return OperandList{parts, some_axis(draft, x.rank() + 1)};
}

Proposal diag_embed(Draft& draft, const Subject& x) {
  if (x.rank() > 3) return std::nullopt;
  const auto [first, second] = two_axes(draft, x.rank() + 1);
  return OperandList{draft.random().between(-2, 2), first, second};
}

Proposal pad(Draft& draft, const Subject& x) {
  Random& random = draft.random();
  const std::string mode =
      x.rank() > 1 ? random.pick({"constant", "constant", "reflect", "replicate", "circular"}) : "constant";
  const int axes = mode == "constant" ? 1 + random.below(x.rank()) : std::max(x.rank() - 1 - random.below(2), 1);
  OperandList amounts;
  for (int i = 0; i < 2 * axes; ++i) {
    const Expr& length = x.dims[x.rank() - 1 - (i / 2)];
    Expr amount = random.chance(0.15) ? some_size(draft) : random.between(0, 3);
    if (mode == "reflect" || mode == "circular") amount = min(amount, mode == "reflect" ? length - 1 : length);
    amounts.emplace_back(length.range().lo > 2 && random.chance(0.2) ? -1 : amount);
  }
  if (mode == "constant" && random.chance(0.6)) return OperandList{amounts, mode, some_number(draft, x.dtype)};
  return OperandList{amounts, mode};
}

/// A tensor of rank 3 or 4 whose `axes`, counted from the back, are multiples of `multiple`, and the factor 2.
Recipe shuffle(int multiple, const std::vector<int>& axes, int min_rank) {
  return [=](Draft& draft, const OpRecord& op) -> Proposal {
    const std::optional<ValueId> start = some_tensor(draft, op.dtypes, min_rank);
    if (!start || draft.type(*start).rank() > 4) return std::nullopt;
    const Subject x = subject(draft, *start);
    Dims dims = x.dims;
    for (const int axis : axes)
      if (Expr& dim = dims.end()[axis]; mod(dim, multiple) != 0) dim = (dim.constant() ? 2 : dim) * multiple;
    return all_of({dims == x.dims ? x.id : tensor_of(draft, x.dtype, dims), 2});
  };
}

}  // namespace

void add_rearranging(Recipes& table) {
  table.add("flip", on_tensor(1, flip));
  table.add("rot90", on_tensor(2, rot90));
  table.add("roll", on_tensor(1, roll));
  table.add("repeat", on_tensor(0, repeat));
  table.add("tile", on_tensor(0, tile));
  table.add("repeat_interleave", on_tensor(1, repeat_interleave));
  table.add("stack", stack);
  table.add({"tril", "triu"}, on_tensor(2, [](Draft& draft, const Subject&) { return all_of({some_offset(draft)}); }));
  table.add("diag_embed", on_tensor(1, diag_embed));
  table.add("pad", on_tensor(1, pad));
  table.add("pixel_shuffle", shuffle(4, {-3}, 3));
  table.add("pixel_unshuffle", shuffle(2, {-2, -1}, 3));
  table.add("channel_shuffle", shuffle(2, {-3}, 4));
}

}  // namespace shapefuzz::fuzz
