#include "fuzz/calls.h"
#include "fuzz/recipes/structure.h"

namespace shapefuzz::fuzz {
namespace {

Proposal cat(Draft& draft, const OpRecord& /*op*/) {
  Random& random = draft.random();
  const std::optional<ValueId> first = some_tensor(draft, dtypes::all, 1);
  if (!first) return std::nullopt;
  const Type type = draft.type(*first);
  const int axis = random.below(type.rank());
  const auto joins = [&](ValueId id) {
    Dims dims = draft.type(id).dims;
    if (dims.size() == type.dims.size()) dims[axis] = type.dims[axis];
    return dims == type.dims;
  };
  // New parts stay in the range of the first, so that joined labels are still labels.
  std::optional<Range> values = draft.facts(*first).values;
  if (values && !Range{-1000, 1000}.contains(*values)) values.reset();
  OperandList parts{*first};
  for (int more = random.pick({1, 1, 1, 2}); more > 0; --more) {
    Dims dims = type.dims;
    dims[axis] = some_dim(draft);
    const bool fresh = random.chance(0.5) && draft.can_supply(dims);
    parts.emplace_back(fresh ? draft.add_input(type.dtype, dims, values)
                             : existing_value(draft, joins).value_or(*first));
  }
  random.shuffle(parts);
  return OperandList{parts, either_way(draft, axis, type.rank())};
}

Proposal one_hot(Draft& draft, const OpRecord& op) {
  Random& random = draft.random();
  const int64_t classes = random.pick<int64_t>({2, 3, 4, 5, 10, most_classes});
  const std::optional<ValueId> labels = bounded_integers(draft, op.dtypes, {0, classes - 1}, 3);
  if (!labels) return std::nullopt;
  if (random.chance(0.15)) return OperandList{*labels};
  return OperandList{*labels, random.chance(0.15) ? some_size(draft) + classes : classes};
}

Proposal nonzero(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<ValueId> input = some_tensor(draft, dtypes::all, 1);
  return input ? Proposal(OperandList{*input}) : std::nullopt;
}

/// A tensor, and a mask over its leading axes.
Proposal mask_select(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<ValueId> input = some_tensor(draft, dtypes::all, 1);
  if (!input) return std::nullopt;
  const Dims dims = draft.type(*input).dims;
  std::optional<ValueId> mask;
  if (draft.random().chance(0.7))
    mask = tensor_of(draft, DType::boolean, {dims.begin(), dims.begin() + draft.random().between(1, std::ssize(dims))});
  if (!mask) mask = helper(draft, "gt", {*input, 0});
  return mask ? Proposal({*input, *mask}) : std::nullopt;
}

Proposal mask_put(Draft& draft, const OpRecord& op) {
  Proposal operands = mask_select(draft, op);
  if (!operands) return std::nullopt;
  const Type type = draft.type((*operands)[0].as<ValueId>());
  const Dims row(type.dims.begin() + draft.type((*operands)[1].as<ValueId>()).rank(), type.dims.end());
  const std::optional<ValueId> values = broadcastable_tensor(draft, row, {type.dtype}, type.dtype, false);
  if (!values) return std::nullopt;
  operands->emplace_back(*values);
  return operands;
}

Proposal index_select(Draft& draft, const Subject& x) {
  const int axis = draft.random().below(x.dims.size());
  const auto supply = [&](Range range) { return bounded_integers(draft, {DType::i32, DType::i64}, range, 1); };
  return all_of({either_way(draft, axis, x.rank()), indices_into(draft, x.dims[axis], false, supply)});
}

}  // namespace

void add_indexing(Recipes& table) {
  table.add("cat", cat);
  table.add("one_hot", one_hot);
  table.add("nonzero", nonzero);
  table.add("mask_select", mask_select);
  table.add("mask_put", mask_put);
  table.add("index_select", on_tensor(1, index_select));
}

}  // namespace shapefuzz::fuzz
