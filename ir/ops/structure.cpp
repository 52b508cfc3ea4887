#include "ir/ops/structure.h"

namespace shapefuzz::ops::structure {
namespace {

std::string_view name_of_param(const Inference& in, int param) { return in.node().op->params[param].name; }

}  // namespace

OpRecord primitive(std::string_view name, std::vector<Param> params, void (*infer)(Inference&), Traits traits) {
  OpRecord record =
      ops::primitive({}, name, std::move(params), infer, traits.dtypes, traits.forms, std::move(traits.torch));
  if (traits.moves_data) record.effect = Effect::moves_data;
  return record;
}

OpRecord formula(std::string_view name, std::vector<Param> params, void (*infer)(Inference&), Traits traits) {
  OpRecord record = primitive(name, std::move(params), infer, std::move(traits));
  record.composite = true;
  return record;
}

std::vector<OpRecord> in_family(Family family, std::vector<OpRecord> records) {
  for (OpRecord& record : records) record.family = family;
  return records;
}

void require_dtype(const Inference& in, int param, DTypeSet allowed) {
  if (!in.has(param) || allowed.contains(in.dtype(param))) return;
  std::string names;
  for (const DType dtype : all_dtypes)
    if (allowed.contains(dtype)) names.append(names.empty() ? "" : " or ").append(name_of(dtype));
  invalid("`{}` must be {}, not {}", name_of_param(in, param), names, name_of(in.dtype(param)));
}

void require_rank(const Inference& in, int param, int least, int most) {
  if (!in.has(param)) return;
  const int rank = in.rank(param);
  if (rank < least) invalid("`{}` must have rank {} or more, not {}", name_of_param(in, param), least, rank);
  if (rank > most) invalid("`{}` must have rank {} or less, not {}", name_of_param(in, param), most, rank);
}

void require_dims(Inference& in, int param, const Dims& dims) {
  if (!in.has(param)) return;
  const int rank = static_cast<int>(dims.size());
  require_rank(in, param, rank, rank);
  for (int axis = 0; axis < rank; ++axis)
    in.require_equal(in.dims(param)[axis], dims[axis], "the sizes of the operands must fit each other");
}

void require_list(const Inference& in, int param) {
  if (!in.operand(param).is<OperandList>()) invalid("`{}` must be a list", name_of_param(in, param));
}

Dims per_axis(Inference& in, int param, int count, int64_t least) {
  Dims values = integers(in, param);
  if (values.size() == 1) values.resize(count, Expr(values.front()));
  if (std::ssize(values) != count)
    invalid("`{}` must have {} entries, not {}", name_of_param(in, param), count, values.size());
  for (const Expr& value : values) {
    if (value.range().hi < least) invalid("`{}` must be at least {}", name_of_param(in, param), least);
    in.require_at_most(least, value, "a size is too small");
  }
  return values;
}

OperandList items(const Inference& in, int param, size_t count) {
  const Operand& given = in.operand(param);
  return given.is<OperandList>() ? given.as<OperandList>() : OperandList(count, given);
}

Dims integers(const Inference& in, int param) {
  for (const Operand& item : items(in, param, 1))
    if (!item.is<Expr>()) invalid("`{}` must be an integer or a list of them", name_of_param(in, param));
  return in.sizes(param);
}

Dims spliced(Dims dims, int first, int count, const Dims& inserted) {
  dims.insert(dims.erase(dims.begin() + first, dims.begin() + first + count), inserted.begin(), inserted.end());
  return dims;
}

Dims joined(Dims front, const Dims& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Dims leading(const Dims& dims, int count) { return {dims.begin(), dims.begin() + count}; }

Dims trailing(const Dims& dims, int count) { return {dims.end() - count, dims.end()}; }

Expr length_along(const Term& x, int axis) { return x.rank() == 0 ? 1 : x.dim(axis); }

Term flat(const Term& x) { return x.reshape({product(x.dims())}); }

Term along(const Term& vector, int axis, int rank) {
  return vector.reshape(spliced(Dims(rank, 1), axis, 1, {product(vector.dims())}));
}

Term positions(const Term& x) { return x.builder().arange(product(x.dims())).reshape(x.dims()); }

Term scattered(std::string_view op, const Term& x, const Term& places, const Operand& values) {
  Builder& builder = x.builder();
  Operand source = values;
  if (values.is<ValueId>() && builder.graph()[values.as<ValueId>()].type.is_tensor)
    source = flat(builder.term(values.as<ValueId>()).expand(places.dims()));
  const Term index = flat(places);
  return flat(x)(op, 0, index, source).reshape(x.dims());
}

Term from_front(const Term& index, const Expr& length) {
  const Term wide = index.to(DType::i64);
  const Term wrapped = flat(wide + wide("lt", 0) * length);
  return index.builder().arange(length)("index_select", 0, wrapped).reshape(index.dims());
}

Term running_sum(const Term& terms, int axis) {
  if (!is_half(terms.dtype())) return terms("sum", axis);
  Builder& builder = terms.builder();
  const Term zeros =
      builder.full(spliced(terms.dims(), (axis + terms.rank()) % terms.rank(), 1, {1}), 0, terms.dtype());
  const Term first = builder.full(terms.dims(), 0, DType::i64);
  return zeros("scatter_add", axis, first, terms)("select", axis, 0);
}

}  // namespace shapefuzz::ops::structure
