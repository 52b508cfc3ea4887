#include "ir/ops/formula.h"

namespace shapefuzz::ops {

DType promoted(const NodeView& node, int first, int end) {
  using Tier = Promotion::Tier;
  Promotion promotion;
  for (int i = first; i < end; ++i) {
    if (!node.has(i)) continue;
    const Tier tensor_tier = node.is_tensor(i) && node.rank(i) > 0 ? Tier::dimensioned : Tier::zero_dim;
    promotion.add(node.dtype(i), node.is_tensor(i) ? tensor_tier : Tier::python_scalar);
  }
  return promotion.result();
}

Dims broadcast_all(Inference& in) {
  std::optional<Dims> dims;
  for (int i = 0; i < std::ssize(in.node().operands); ++i)
    if (in.is_tensor(i)) dims = dims ? in.broadcast(*dims, in.dims(i)) : in.dims(i);
  if (!dims) invalid("needs a tensor among its operands");
  return *dims;
}

void require_same_dtype(const NodeView& node, int a, int b) {
  if (node.dtype(a) != node.dtype(b))
    invalid("`{}` must be {}, not {}", node.node().op->params[b].name, name_of(node.dtype(a)), name_of(node.dtype(b)));
}

void require_rank(const NodeView& node, int param, int rank) {
  if (node.rank(param) != rank)
    invalid("`{}` must have rank {}, not {}", node.node().op->params[param].name, rank, node.rank(param));
}

Expr reduced_count(const NodeView& node, int param) {
  const std::vector<bool> reduced = node.reduced_axes(param);
  Expr count = 1;
  for (size_t axis = 0; axis < reduced.size(); ++axis)
    if (reduced[axis]) count = count * node.dims(0)[axis];
  return count;
}

DType dtype_or(const NodeView& node, int param, DType fallback) {
  return node.has(param) ? node.dtype(param) : fallback;
}

std::optional<double> literal(const NodeView& node, int param) {
  const Operand& given = node.operand(param);
  if (given.is<double>()) return given.as<double>();
  if (given.is<bool>()) return static_cast<double>(given.as<bool>());
  if (given.is<Expr>()) return given.as<Expr>().constant();
  return std::nullopt;
}

double required_literal(const NodeView& node, int param) {
  const std::optional<double> value = literal(node, param);
  if (!value) invalid("`{}` must be a literal", node.node().op->params[param].name);
  return *value;
}

Term converted(Inference& in, int param, DType dtype) {
  return (in.is_tensor(param) ? in.term(param) : stored(in, param, in.dtype(param))).to(dtype);
}

Term stored(Inference& in, int param, DType dtype) { return in.builder().full({}, in.operand(param), dtype); }

Term widened(const Term& x) { return is_half(x.dtype()) ? x.to(DType::f32) : x; }

Term with_either_zero(const Term& x) { return is_float(x.dtype()) ? x + 0 : x; }

OpRecord primitive(Family family, std::string_view name, std::vector<Param> params, void (*infer)(Inference&),
                   DTypeSet dtypes, Forms forms, TorchSpellings torch) {
  return {.name = name,
          .family = family,
          .params = std::move(params),
          .infer = infer,
          .dtypes = dtypes,
          .has_in_place = (forms & in_place) != 0,
          .has_out = (forms & out) != 0,
          .torch = std::move(torch)};
}

OpRecord composite(Family family, std::string_view name, std::vector<Param> params, void (*infer)(Inference&),
                   DTypeSet dtypes, Forms forms, TorchSpellings torch) {
  OpRecord record = primitive(family, name, std::move(params), infer, dtypes, forms, std::move(torch));
  record.composite = true;
  return record;
}

TorchSpellings functional(std::string_view name) {
  return {.function = "torch.nn.functional." + std::string(name), .method = false};
}

}  // namespace shapefuzz::ops
