// What recipes draw operands from: values that exist, or new inputs where none fits.
#pragma once

#include "fuzz/draft.h"

namespace shapefuzz::fuzz {

/// Operands for an op, or nothing if none were found. A recipe may first add nodes that make its operands valid.
using Proposal = std::optional<OperandList>;
using Recipe = std::function<Proposal(Draft&, const OpRecord&)>;
using Recipes = OpTable<Recipe>;

void add_pointwise(Recipes& table);
void add_reductions(Recipes& table);
void add_linear_algebra(Recipes& table);
void add_losses(Recipes& table);
void add_views(Recipes& table);
void add_creation(Recipes& table);
void add_indexing(Recipes& table);
void add_rearranging(Recipes& table);
void add_subscripts(Recipes& table);  ///< After `add_views`, whose recipes it builds on.
void add_network(Recipes& table);
void add_core_aten(Recipes& table);  ///< After all others.

using Filter = std::function<bool(ValueId)>;

/// Prefers values that are recent or that nothing reads yet, which makes chains.
std::optional<ValueId> existing_value(Draft& draft, const Filter& accept);
/// A tensor of one of `dtypes`, with at least `min_rank` axes.
std::optional<ValueId> some_tensor(Draft& draft, DTypeSet dtypes = dtypes::all, int min_rank = 0);
/// A tensor that broadcasts to `dims` or, with `may_grow`, with them. A new one is of `preferred` more often than not.
std::optional<ValueId> broadcastable_tensor(Draft& draft, const Dims& dims, DTypeSet dtypes, DType preferred,
                                            bool may_grow);
/// An input or, now and then, state. The draft must be able to supply `dims`.
ValueId new_tensor(Draft& draft, DType dtype, const Dims& dims);
/// A tensor of exactly this type.
std::optional<ValueId> tensor_of(Draft& draft, DType dtype, const Dims& dims);
/// Integers within `range` in every call, of rank `max_rank` or less.
std::optional<ValueId> bounded_integers(Draft& draft, DTypeSet dtypes, Range range, int max_rank);
/// A bool tensor that is likely to be true in some places only, derived from `source` or broadcastable to it.
std::optional<ValueId> some_mask(Draft& draft, ValueId source);

std::optional<DType> some_dtype(Draft& draft, DTypeSet among);
/// A dim for an input.
Expr some_dim(Draft& draft);
/// Never negative: a literal, or arithmetic on sizes, `int` arguments and what `item` gave.
Expr some_size(Draft& draft);
/// A positive Python float that differs between calls: an argument, or arithmetic on one or on a size.
std::optional<Operand> changing_float(Draft& draft);
/// Such a float, or one of `literals`.
Operand some_positive(Draft& draft, std::initializer_list<double> literals);
/// A Python number that a tensor of `dtype` can hold.
Operand some_number(Draft& draft, DType dtype);
/// Counted from the front or from the back.
int some_axis(Draft& draft, int rank);
int either_way(Draft& draft, int axis, int rank);

/// Adds a node on the way to the op that a recipe is for, and gives its result.
std::optional<ValueId> helper(Draft& draft, std::string_view op, OperandList operands);

}  // namespace shapefuzz::fuzz
