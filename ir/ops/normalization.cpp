// Ops that scale their input by its own statistics, and attention.
#include <algorithm>
#include <cmath>

#include "ir/limits.h"
#include "ir/ops/structure.h"

namespace shapefuzz::ops {
namespace {

using namespace structure;

/// Parameters have the input's dtype. Beside a half type they may instead all be f32.
void require_parameters(Inference& in, std::initializer_list<int> params, const Dims& dims) {
  DTypeSet allowed{in.dtype(0), is_half(in.dtype(0)) ? DType::f32 : in.dtype(0)};
  for (const int param : params) {
    require_dtype(in, param, allowed);
    require_dims(in, param, dims);
    if (in.has(param)) allowed = {in.dtype(param)};
  }
}

/// PyTorch refuses statistics of exactly one value.
void require_several(Inference& in, const Dims& factors) {
  if (std::ranges::none_of(factors, [](const Expr& factor) { return provably_at_most(2, factor); }))
    in.require_different(product(factors), 1, "statistics need more than one value");
}

Term inverse_deviation(const Term& variance, const Operand& eps) { return variance("add", eps)("rsqrt"); }

Term standardized(const Term& x, const Operand& axes, const Operand& eps) {
  const Term centered = x - x("mean", axes, true);
  return centered * inverse_deviation((centered * centered)("mean", axes, true), eps);
}

/// With its last `count` axes as one.
Term as_rows(const Term& x, int count) { return widened(x)("flatten", -count); }

/// Applies the weight at `param` and the bias after it, both shown as `dims`.
void affine_result(Inference& in, Term y, int param, const Dims& dims) {
  y = y.reshape(in.dims(0));
  if (in.has(param)) y = y * in.term(param).reshape(dims);
  if (in.has(param + 1)) y = y + in.term(param + 1).reshape(dims);
  in.result(y.to(in.dtype(0)));
}

Dims normalized_dims(Inference& in) {
  const int count = static_cast<int>(in.sizes(1).size());
  if (count == 0) invalid("`normalized_shape` cannot be empty");
  require_rank(in, 0, count, limits::rank);
  Dims dims = trailing(in.dims(0), count);
  for (int i = 0; i < count; ++i)
    in.require_equal(dims[i], in.sizes(1)[i], "`normalized_shape` must be the last sizes");
  return dims;
}

void layer_norm(Inference& in) {
  const Dims dims = normalized_dims(in);
  require_parameters(in, {2, 3}, dims);
  affine_result(in, standardized(as_rows(in.term(0), static_cast<int>(dims.size())), -1, in.operand(4)), 2, dims);
}

void rms_norm(Inference& in) {
  const Dims dims = normalized_dims(in);
  require_dims(in, 2, dims);
  const Term x = as_rows(in.term(0), static_cast<int>(dims.size()));
  const Operand eps = in.has(3) ? in.operand(3) : std::ldexp(1.0, 1 - info(x.dtype()).precision);
  const Term y = (x * inverse_deviation((x * x)("mean", -1, true), eps)).reshape(in.dims(0));
  in.result((in.has(2) ? y * in.term(2) : y).to(in.dtype(0)));
}

Dims spatial_dims(const Inference& in) {
  require_rank(in, 0, 2, limits::rank);
  return trailing(in.dims(0), in.rank(0) - 2);
}

Dims channel_dims(const Inference& in) { return joined({in.dims(0)[1]}, Dims(in.rank(0) - 2, 1)); }

void group_norm(Inference& in) {
  const Expr area = product(spatial_dims(in));
  const Dims& dims = in.dims(0);
  if (in.constant(1) < 1) invalid("`num_groups` must be positive");
  const Expr share = floor_div(dims[1], in.size(1));
  in.require_equal(share * in.size(1), dims[1], "the channels must be divisible by `num_groups`");
  in.require_at_most(1, min(dims[1], area), "only the batch can be empty");
  require_several(in, {dims[0], share, area});
  require_parameters(in, {2, 3}, {dims[1]});
  const Term groups = widened(in.term(0)).reshape({dims[0], in.size(1), share * area});
  affine_result(in, standardized(groups, -1, in.operand(4)), 2, channel_dims(in));
}

namespace channel {

enum Parameter : uint8_t { input, running_mean, running_var, weight, bias, own_statistics, momentum, eps };

/// The plain op, and then a step of each running statistic toward that of `x`, which is [batch, channels, area].
void with_updates(Inference& in, const Term& x, bool over_batch) {
  OperandList operands = in.node().operands;
  operands[running_mean] = operands[running_var] = None{};
  in.result(in.builder()(in.node().op->name, std::move(operands)));
  const Term rows = (over_batch ? x("transpose", 0, 1)("flatten", 1) : x)("detach");
  const std::vector<Term> moments = in.builder().all("moments", {rows});
  const Term unbiased = (moments[1] * rows.dim(-1) / max(rows.dim(-1) - 1, 1))("approximate");
  const Term share = stored(in, momentum, DType::f64);
  const Term has_data = in.builder().full({}, product(x.dims()), DType::boolean);
  for (const auto& [param, own] : {std::pair(running_mean, moments[0]), std::pair(running_var, unbiased)}) {
    const Term moved = (own.to(in.dtype(param)) * share) + (in.term(param) * (1 - share));
    in.update(param, where(has_data, over_batch ? moved : moved("mean", 0), in.term(param)));
  }
}

/// `batch_norm` and `instance_norm`, which differ in whether statistics span the batch.
template <bool over_batch>
void norm(Inference& in) {
  const Expr area = product(spatial_dims(in));
  const Dims& dims = in.dims(input);
  require_parameters(in, {running_mean, running_var, weight, bias}, {dims[1]});
  if (in.has(running_mean) != in.has(running_var)) invalid("`running_mean` and `running_var` go together");
  if (!in.flag(own_statistics) && !in.has(running_mean)) invalid("needs `running_mean` and `running_var`");
  const double* known_eps = std::get_if<double>(&in.operand(eps));
  if (over_batch && known_eps != nullptr && (in.flag(own_statistics) ? *known_eps <= 0 : *known_eps < 0))
    invalid("`eps` must be positive");
  // PyTorch repeats each parameter for the batch, and then cannot do without the first copy.
  if (!over_batch && (in.has(running_mean) || in.has(weight) || in.has(bias)))
    in.require_at_most(1, dims[0], "with parameters, the batch cannot be empty");
  Term x = widened(in.term(input)).reshape({dims[0], dims[1], area});
  if (in.flag(own_statistics)) {
    require_several(in, {over_batch ? dims[0] : 1, area});
    if (in.has(running_mean)) {
      with_updates(in, x, over_batch);
      return;
    }
    x = standardized(x, over_batch ? Operand(OperandList{0, 2}) : -1, in.operand(eps));
  } else {
    x = x - along(in.term(running_mean), 0, 2);
    x = x * inverse_deviation(along(widened(in.term(running_var)), 0, 2), in.operand(eps));
  }
  affine_result(in, x, weight, channel_dims(in));
}

}  // namespace channel

void normalize(Inference& in) {
  const Term x = in.term(0);
  in.result(x / x("vector_norm", in.operand(1), in.operand(2), true)("clamp", in.operand(3)));
}

namespace attention {

enum Parameter : uint8_t { query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa };

/// The key or the value, with a head for each of the query's.
Term per_query_head(Inference& in, int param) {
  const Term x = widened(in.term(param));
  if (!in.flag(enable_gqa)) return x;
  const Expr heads = in.term(query).dim(-3);
  in.require_at_most(1, x.dim(-3), "there must be at least one head");
  const Expr share = floor_div(heads, max(x.dim(-3), 1));
  in.require_equal(share * x.dim(-3), heads, "the heads of the key and the value must divide those of the query");
  return x("repeat_interleave", share, -3);
}

Term masked(Inference& in, const Term& scores) {
  if (in.flag(is_causal)) {
    if (in.has(attn_mask)) invalid("`is_causal` cannot go with a mask");
    return where(in.builder().full(trailing(scores.dims(), 2), true, DType::boolean)("tril"), scores, -HUGE_VAL);
  }
  if (!in.has(attn_mask)) return scores;
  require_dtype(in, attn_mask, {DType::boolean, DType::f32, in.dtype(query)});
  in.require_broadcastable(in.dims(attn_mask), scores.dims());
  const Term mask = in.term(attn_mask);
  return scores + (mask.dtype() == DType::boolean ? where(mask, 0.0, -HUGE_VAL) : mask).to(scores.dtype());
}

void infer(Inference& in) {
  for (const int param : {query, key, value}) {
    require_rank(in, param, 2, limits::rank);
    require_dtype(in, param, {in.dtype(query)});
  }
  if (required_literal(in, dropout_p) != 0) throw Unsupported("scaled_dot_product_attention: dropout is random");
  const Term q = widened(in.term(query));
  const Operand factor =
      in.has(scale) ? in.operand(scale) : in.builder().full({}, max(q.dim(-1), 1), q.dtype())("rsqrt");
  const Term scores = masked(in, q("matmul", per_query_head(in, key)("transpose", -1, -2))("mul", factor));
  // A query that may attend to nothing gives zeros, where softmax would give NaN.
  const Term idle = scores("eq", -HUGE_VAL)("all", -1, true);
  const Term weights = scores("masked_fill", idle, 0)("softmax", -1)("masked_fill", idle, 0);
  in.result(weights("matmul", per_query_head(in, value)).to(in.dtype(query)), false);
}

}  // namespace attention
}  // namespace

std::vector<OpRecord> normalization() {
  const auto network = [](std::string_view name, std::vector<Param> params, void (*infer)(Inference&)) {
    return formula(name, std::move(params), infer, {.dtypes = dtypes::floats, .torch = functional(name)});
  };
  const auto optional = [](std::string_view name) { return tensor(name) | None{}; };
  const Param weight = optional("weight");
  const Param bias = optional("bias");
  const Param eps = number("eps") | 1e-5;
  const auto per_channel = [&](const Param& own_statistics) {
    return std::vector{tensor(), optional("running_mean"), optional("running_var"),  weight,
                       bias,     own_statistics,           number("momentum") | 0.1, eps};
  };
  return in_family(
      Family::network,
      {
          network("layer_norm", {tensor(), sizes("normalized_shape"), weight, bias, eps}, layer_norm),
          network("rms_norm", {tensor(), sizes("normalized_shape"), weight, number("eps") | None{}}, rms_norm),
          network("group_norm", {tensor(), constant("num_groups"), weight, bias, eps}, group_norm),
          network("batch_norm", per_channel(flag("training")), channel::norm<true>),
          network("instance_norm", per_channel(flag("use_input_stats") | true), channel::norm<false>),
          network("normalize", {tensor(), number("p") | 2.0, constants("dim") | 1, number("eps") | 1e-12}, normalize),
          network("scaled_dot_product_attention",
                  {tensor("query"), tensor("key"), tensor("value"), optional("attn_mask"), number("dropout_p") | 0.0,
                   flag("is_causal"), number("scale") | None{}, flag("enable_gqa")},
                  attention::infer),
      });
}

}  // namespace shapefuzz::ops
