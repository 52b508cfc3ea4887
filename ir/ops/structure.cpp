#include "ir/ops/structure.h"

namespace shapefuzz::ops::structure {
namespace {

std::string_view name_of_param(const Inference& in, int param) { return in.node().op->params[param].name; }

}  // namespace

OpRecord primitive(std::string_view name, std::vector<Param> params, void (*infer)(Inference&), Traits traits) {
  return {.name = name,
          .family = {},
          .params = std::move(params),
          .infer = infer,
          .dtypes = traits.dtypes,
          .has_in_place = traits.in_place,
          .has_out = traits.out,
          .effect = traits.moves_data ? Effect::moves_data : Effect::computes,
          .torch = std::move(traits.torch)};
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

TorchSpellings nn_function(std::string_view name) {
  return {.function = "torch.nn.functional." + std::string(name), .method = false};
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
  Dims values = in.sizes(param);
  if (values.size() == 1) values.resize(count, Expr(values.front()));
  if (std::ssize(values) != count)
    invalid("`{}` must have {} entries, not {}", name_of_param(in, param), count, values.size());
  for (const Expr& value : values) {
    if (value.range().hi < least) invalid("`{}` must be at least {}", name_of_param(in, param), least);
    in.require_at_most(least, value, "a size is too small");
  }
  return values;
}

double literal(const Operand& number) {
  if (number.is<double>()) return number.as<double>();
  const std::optional<int64_t> whole = number.is<Expr>() ? number.as<Expr>().constant() : std::nullopt;
  if (!whole) invalid("needs a literal number");
  return static_cast<double>(*whole);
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

Term stored(std::string_view op, const Term& x, const Term& places, const Operand& values) {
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

Term widened(const Term& x) { return is_half(x.dtype()) ? x.to(DType::f32) : x; }

}  // namespace shapefuzz::ops::structure
