#include <cmath>

#include "fuzz/recipes/choices.h"

namespace shapefuzz::fuzz {
namespace {

Proposal matmul(Draft& draft, const OpRecord& op) {
  Random& random = draft.random();
  const std::optional<ValueId> known = some_tensor(draft, random.chance(0.85) ? dtypes::floats : op.dtypes, 1);
  if (!known) return std::nullopt;
  const Type type = draft.type(*known);
  if (type.rank() > 1 && random.chance(0.2))
    if (const auto mirror = helper(draft, "transpose", {*known, -1, -2})) return OperandList{*known, *mirror};

  const bool on_left = random.chance(0.7);
  Dims dims{on_left || type.rank() == 1 ? type.dims.back() : type.dims.end()[-2]};
  if (random.chance(0.85)) {
    dims.insert(on_left ? dims.end() : dims.begin(), some_dim(draft));
    if (type.rank() > 2 && random.chance(0.6))
      for (int axis = type.rank() - 2; axis-- > 0;) dims.insert(dims.begin(), random.chance(0.8) ? type.dims[axis] : 1);
  }
  const std::optional<ValueId> other = tensor_of(draft, type.dtype, dims);
  if (!other) return std::nullopt;
  return on_left ? OperandList{*known, *other} : OperandList{*other, *known};
}

Proposal linear(Draft& draft, const OpRecord& /*op*/) {
  const std::optional<ValueId> input = some_tensor(draft, dtypes::floats, 1);
  if (!input) return std::nullopt;
  const Type& type = draft.type(*input);
  const Expr features = some_dim(draft);
  const std::optional<ValueId> weight = tensor_of(draft, type.dtype, {features, type.dims.back()});
  if (!weight) return std::nullopt;
  const std::optional<ValueId> bias =
      draft.random().chance(0.7) ? tensor_of(draft, type.dtype, {features}) : std::nullopt;
  return OperandList{*input, *weight, bias ? Operand(*bias) : None{}};
}

std::optional<ValueId> tensor_of_rank(Draft& draft, const OpRecord& op, int rank) {
  const DTypeSet dtypes = draft.random().chance(0.85) ? op.dtypes & dtypes::floats : op.dtypes;
  const auto found = existing_value(draft, [&](ValueId id) {
    const Type& type = draft.type(id);
    return type.is_tensor && type.rank() == rank && dtypes.contains(type.dtype);
  });
  if (found) return found;
  const std::optional<DType> dtype = some_dtype(draft, dtypes);
  Dims dims(rank);
  for (Expr& dim : dims) dim = some_dim(draft);
  return dtype ? tensor_of(draft, *dtype, dims) : std::nullopt;
}

/// Factors of fixed ranks. An op with a `beta` adds their product to its first operand.
Recipe product_of_ranks(int left_rank, int right_rank) {
  return [=](Draft& draft, const OpRecord& op) -> Proposal {
    const std::optional<ValueId> left = tensor_of_rank(draft, op, left_rank);
    if (!left) return std::nullopt;
    Type type = draft.type(*left);
    Dims dims{type.dims.back()};
    if (right_rank > 1) dims.push_back(some_dim(draft));
    if (right_rank > 2) dims.insert(dims.begin(), type.dims.front());
    const std::optional<ValueId> right = tensor_of(draft, type.dtype, dims);
    if (!right) return std::nullopt;
    if (op.params.size() == 2) return OperandList{*left, *right};

    type.dims.back() = dims.back();
    const std::optional<ValueId> addend = broadcastable_tensor(draft, type.dims, {type.dtype}, type.dtype, false);
    const auto scale = [&](Operand special) {
      return draft.random().chance(0.6)
                 ? 1
                 : draft.random().pick<Operand>({std::move(special), 2, -1, is_float(type.dtype) ? Operand(0.5) : 4});
    };
    return addend ? Proposal({*addend, *left, *right, scale(0), scale(3)}) : std::nullopt;
  };
}

Proposal outer(Draft& draft, const OpRecord& op) {
  const std::optional<ValueId> left = tensor_of_rank(draft, op, 1);
  const std::optional<ValueId> right = left ? tensor_of(draft, draft.type(*left).dtype, {some_dim(draft)}) : left;
  return left && right ? Proposal({*left, *right}) : std::nullopt;
}

Operand some_order(Draft& draft) { return draft.random().pick<double>({2, 2, 2, 1, 0, 3, 0.5, INFINITY}); }

Proposal cdist(Draft& draft, const OpRecord& op) {
  const std::optional<ValueId> left = some_tensor(draft, op.dtypes, 2);
  if (!left) return std::nullopt;
  Type type = draft.type(*left);
  type.dims.end()[-2] = some_dim(draft);
  const std::optional<ValueId> right = tensor_of(draft, type.dtype, type.dims);
  return right ? Proposal({*left, *right, some_order(draft)}) : std::nullopt;
}

Proposal pdist(Draft& draft, const OpRecord& op) {
  const std::optional<ValueId> points = tensor_of_rank(draft, op, 2);
  return points ? Proposal({*points, some_order(draft)}) : std::nullopt;
}

}  // namespace

void add_linear_algebra(Recipes& table) {
  table.add("matmul", matmul);
  table.add("linear", linear);
  table.add("dot", product_of_ranks(1, 1));
  table.add("mv", product_of_ranks(2, 1));
  table.add({"mm", "addmm"}, product_of_ranks(2, 2));
  table.add({"bmm", "baddbmm"}, product_of_ranks(3, 3));
  table.add("outer", outer);
  table.add("cdist", cdist);
  table.add("pdist", pdist);
}

}  // namespace shapefuzz::fuzz
