// Recipes for the ops that read or store through index tensors.
#include "fuzz/recipes/structure.h"
#include "ir/infer.h"

namespace shapefuzz::fuzz {
namespace {

/// Few indices for a plain store, where a repeated one leaves the result open.
Expr index_count(Draft& draft, bool may_repeat) {
  return may_repeat ? some_dim(draft) : draft.random().pick({1, 1, 1, 2});
}

/// An axis and an index for it: as `gather` takes it, or else a vector.
Proposal axis_and_index(Draft& draft, const Subject& x, bool elementwise, bool may_repeat,
                        bool from_either_end = false) {
  const std::optional<int> axis = axis_where(draft, x.dims, never_empty);
  if (!axis) return std::nullopt;
  Dims dims = elementwise ? x.dims : Dims(1);
  for (Expr& dim : dims)
    if (draft.random().chance(0.1)) dim = min(dim, 2);
  dims[elementwise ? *axis : 0] = index_count(draft, may_repeat);
  return all_of({either_way(draft, *axis, x.rank()), indices_into(draft, x.dims[*axis], from_either_end, dims)});
}

Proposal followed_by(Proposal operands, const std::function<Proposal(const OperandList&)>& more) {
  const Proposal rest = operands ? more(*operands) : std::nullopt;
  if (!rest) return std::nullopt;
  operands->insert(operands->end(), rest->begin(), rest->end());
  return operands;
}

/// The dims of what `op` reads from `x` with these operands.
std::optional<Dims> dims_read(Draft& draft, std::string_view op, const Subject& x, OperandList operands) {
  operands.insert(operands.begin(), x.id);
  const std::vector<Type> types = draft.result_types(make_node(op, std::move(operands)));
  return types.empty() ? std::nullopt : std::optional(types.front().dims);
}

/// Values to store where `op` reads.
std::optional<ValueId> source_for(Draft& draft, std::string_view op, const Subject& x, const OperandList& operands) {
  const std::optional<Dims> dims = dims_read(draft, op, x, operands);
  return dims ? tensor_of(draft, x.dtype, *dims) : std::nullopt;
}

Proposal gather(Draft& draft, const Subject& x) { return axis_and_index(draft, x, true, true); }

Proposal take(Draft& draft, const Subject& x) {
  return all_of({indices_into(draft, product(x.dims), true, Dims{some_dim(draft)})});
}

Proposal take_along_dim(Draft& draft, const Subject& x) {
  Proposal operands = gather(draft, x);
  if (operands) std::swap(operands->front(), operands->back());
  return operands;
}

Proposal with_source(Draft& draft, const Subject& x, bool elementwise, bool may_repeat) {
  return followed_by(axis_and_index(draft, x, elementwise, may_repeat), [&](const OperandList& where) {
    return all_of({source_for(draft, elementwise ? "gather" : "index_select", x, where)});
  });
}

Proposal scatter(Draft& draft, const Subject& x) {
  if (draft.random().chance(0.15))
    return followed_by(with_source(draft, x, true, true), [&](const OperandList&) {
      return all_of({std::string(draft.random().pick({"add", "multiply"}))});
    });
  if (draft.random().chance(0.7)) return with_source(draft, x, true, false);
  return followed_by(gather(draft, x), [&](const OperandList&) { return all_of({some_number(draft, x.dtype)}); });
}

Proposal scatter_reduce(Draft& draft, const Subject& x) {
  return followed_by(with_source(draft, x, true, true), [&](const OperandList&) {
    return all_of(
        {std::string(draft.random().pick({"sum", "prod", "mean", "amax", "amin"})), draft.random().chance(0.5)});
  });
}

Proposal index_add(Draft& draft, const Subject& x) {
  Proposal operands = with_source(draft, x, false, true);
  if (operands && x.dtype != DType::boolean && draft.random().chance(0.3))
    operands->push_back(some_number(draft, x.dtype));
  return operands;
}

Proposal index_fill(Draft& draft, const Subject& x) {
  return followed_by(axis_and_index(draft, x, false, true, true), [&](const OperandList&) {
    return draft.random().chance(0.2) ? all_of({tensor_of(draft, x.dtype, {})}) : all_of({some_number(draft, x.dtype)});
  });
}

/// A mask for one axis, or indices that broadcast together for several.
Proposal subscripts(Draft& draft, const Subject& x, bool may_repeat) {
  Random& random = draft.random();
  OperandList indices(x.dims.size());
  const std::optional<int> certain = random.chance(0.85) ? axis_where(draft, x.dims, never_empty) : std::nullopt;
  if (!certain) {
    const int axis = random.below(x.rank());
    if (const auto mask = tensor_of(draft, DType::boolean, {x.dims[axis]})) indices[axis] = *mask;
  }
  const Expr count = index_count(draft, may_repeat);
  for (int axis = 0; certain && axis < x.rank(); ++axis) {
    if (axis != certain && random.chance(0.6)) continue;
    const Dims dims = random.pick({Dims{count}, Dims{count}, Dims{count}, Dims{count, 1}, Dims{}});
    if (const auto index = indices_into(draft, x.dims[axis], true, dims)) indices[axis] = *index;
  }
  while (!indices.empty() && indices.back().is<None>()) indices.pop_back();
  return all_of({indices});
}

Proposal index_put(Draft& draft, const Subject& x) {
  const bool accumulate = draft.random().chance(0.4);
  return followed_by(subscripts(draft, x, accumulate), [&](const OperandList& indices) -> Proposal {
    const std::optional<Dims> dims = dims_read(draft, "index", x, indices);
    return dims ? all_of({broadcastable_tensor(draft, *dims, {x.dtype}, x.dtype, false), accumulate}) : std::nullopt;
  });
}

Proposal masked_scatter(Draft& draft, const Subject& x) {
  return all_of({some_mask(draft, x.id), tensor_of(draft, x.dtype, x.dims)});
}

/// A tensor, values for a view of it, and the operands that the recipe of the op `view` gives.
Recipe view_scatter(const Recipes& table, std::string_view view) {
  return [view, recipe = table[op_named(view)]](Draft& draft, const OpRecord& /*op*/) -> Proposal {
    Proposal operands = recipe(draft, op_named(view));
    if (!operands) return std::nullopt;
    const Subject x = subject(draft, operands->front().as<ValueId>());
    const std::optional<ValueId> source = source_for(draft, view, x, {operands->begin() + 1, operands->end()});
    if (!source) return std::nullopt;
    operands->insert(operands->begin() + 1, *source);
    return operands;
  };
}

/// Indices with these dims, and a table of floats for them.
Proposal lookup(Draft& draft, const Dims& dims) {
  const std::optional<DType> dtype = some_dtype(draft, dtypes::floats);
  const Dims table{some_dim(draft), some_dim(draft)};
  if (!dtype) return std::nullopt;
  return all_of({indices_into(draft, table[0], false, dims), tensor_of(draft, *dtype, table)});
}

Operand padding_index(Draft& draft) { return draft.random().pick<Operand>({None{}, None{}, 0, -1}); }

Proposal embedding(Draft& draft, const OpRecord& /*op*/) {
  Dims dims(draft.random().between(1, 2));
  for (Expr& dim : dims) dim = some_dim(draft);
  return followed_by(lookup(draft, dims), [&](const OperandList&) { return all_of({padding_index(draft)}); });
}

Proposal embedding_bag(Draft& draft, const OpRecord& /*op*/) {
  const Dims dims{some_dim(draft), draft.random().between(1, 4)};
  return followed_by(lookup(draft, dims), [&](const OperandList& found) {
    const std::string mode = draft.random().pick({"sum", "mean", "max"});
    std::optional<Operand> weights = None{};
    if (mode == "sum" && draft.random().chance(0.5))
      weights = tensor_of(draft, draft.type(found[1].as<ValueId>()).dtype, dims);
    return all_of({None{}, mode, weights, false, padding_index(draft)});
  });
}

}  // namespace

void add_subscripts(Recipes& table) {
  table.add("gather", on_tensor(1, gather));
  table.add("take", on_tensor(1, take));
  table.add("take_along_dim", on_tensor(1, take_along_dim));
  table.add("index", on_tensor(1, [](Draft& draft, const Subject& x) { return subscripts(draft, x, true); }));
  table.add("masked_select",
            on_tensor(0, [](Draft& draft, const Subject& x) { return all_of({some_mask(draft, x.id)}); }));
  table.add("embedding", embedding);
  table.add("embedding_bag", embedding_bag);
  table.add("scatter", on_tensor(1, scatter));
  table.add("scatter_add",
            on_tensor(1, [](Draft& draft, const Subject& x) { return with_source(draft, x, true, true); }));
  table.add("scatter_reduce", on_tensor(1, scatter_reduce));
  table.add("index_put", on_tensor(1, index_put));
  table.add("index_add", on_tensor(1, index_add));
  table.add("index_copy",
            on_tensor(1, [](Draft& draft, const Subject& x) { return with_source(draft, x, false, false); }));
  table.add("index_fill", on_tensor(1, index_fill));
  table.add("masked_scatter", on_tensor(1, masked_scatter));
  table.add("slice_scatter", view_scatter(table, "slice"));
  table.add("select_scatter", view_scatter(table, "select"));
  table.add("diagonal_scatter", view_scatter(table, "diagonal"));
}

}  // namespace shapefuzz::fuzz
