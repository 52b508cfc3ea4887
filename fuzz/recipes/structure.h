// What the recipes of the structural and neural-network ops share.
#pragma once

#include "fuzz/recipes/choices.h"

namespace shapefuzz::fuzz {

/// The tensor that a recipe starts from.
struct Subject {
  ValueId id;
  DType dtype;
  Dims dims;

  int rank() const { return static_cast<int>(dims.size()); }
};

Subject subject(const Draft& draft, ValueId id);

/// A recipe that picks a tensor for the first operand, and leaves the others to `rest`.
Recipe on_tensor(int min_rank, std::function<Proposal(Draft&, const Subject&)> rest);

/// The operands, unless one of them could not be found.
Proposal all_of(std::initializer_list<std::optional<Operand>> operands);

/// One of the axes whose dims pass `accept`.
std::optional<int> axis_where(Draft& draft, const Dims& dims, const std::function<bool(const Expr&)>& accept);
inline bool never_empty(const Expr& dim) { return dim.range().lo >= 1; }
/// Two different axes, counted either way.
std::pair<int, int> two_axes(Draft& draft, int rank);

/// Indices into an axis of `length`, made from the integers within a range that `supply` gives.
std::optional<ValueId> indices_into(Draft& draft, const Expr& length, bool from_either_end,
                                    const std::function<std::optional<ValueId>(Range)>& supply);
/// The same from a new i64 input with these dims.
std::optional<ValueId> indices_into(Draft& draft, const Expr& length, bool from_either_end, const Dims& dims);

}  // namespace shapefuzz::fuzz
