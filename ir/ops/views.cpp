// Ops that show the same elements under another shape.
#include "ir/ops/views.h"

#include <algorithm>

#include "ir/ops/families.h"

namespace shapefuzz::ops {
namespace {

/// Whether an index counts from the end. If that depends on the binding, the node requires that it does not.
bool from_end(const Expr& index) { return provably_at_most(index, -1); }

Expr clamped_bound(const NodeView& node, int param, const Expr& fallback) {
  if (!node.has(param)) return fallback;
  const Expr& length = node.dims(0)[node.axis(1)];
  const Expr& bound = node.size(param);
  return from_end(bound) ? max(length + bound, 0) : min(bound, length);
}

void require_known_sign(Inference& in, int param) {
  if (in.has(param) && !from_end(in.size(param)))
    in.require_at_most(0, in.size(param), "a symbolic index must keep one sign");
}

void require_axes(const Inference& in) {
  if (in.rank(0) == 0) invalid("needs a tensor of rank 1 or more");
}

/// What is left of `dims` for the `-1` among `known`. Equal factors cancel first, to keep the quotient simple.
Expr remaining_size(Dims dims, const Dims& known) {
  Expr divisor = 1;
  for (const Expr& factor : known) {
    if (const auto same = std::ranges::find(dims, factor); same != dims.end())
      dims.erase(same);
    else
      divisor = divisor * factor;
  }
  return floor_div(product(dims), divisor);
}

Dims reshaped_dims(Inference& in) {
  Dims dims = in.sizes(1);
  Dims known = dims;
  if (std::erase(known, -1) > 1) invalid("only one size can be -1");
  for (const Expr& dim : known) in.require_at_most(0, dim, "a size cannot be negative");
  if (known.size() < dims.size()) {
    in.require_at_most(1, product(known), "-1 is ambiguous beside a size of 0");
    *std::ranges::find(dims, -1) = remaining_size(in.dims(0), known);
  }
  in.require_equal(product(in.dims(0)), product(dims), "the number of elements must stay the same");
  return dims;
}

void view(Inference& in) { in.alias(Aliasing::view, reshaped_dims(in), in.value(0).contiguous); }

void reshape(Inference& in) { in.alias(Aliasing::unpromised, reshaped_dims(in), in.value(0).contiguous); }

void flatten(Inference& in) {
  const int first = in.axis(1);
  const int last = in.axis(2);
  if (first > last) invalid("`start_dim` comes after `end_dim`");
  Dims dims = in.rank(0) == 0 ? Dims{1} : in.dims(0);
  dims[first] = product(std::span(dims).subspan(first, last - first + 1));
  dims.erase(dims.begin() + first + 1, dims.begin() + last + 1);
  in.alias(Aliasing::unpromised, std::move(dims), in.value(0).contiguous);
}

void alias(Inference& in) { in.alias(Aliasing::view, in.dims(0), in.value(0).contiguous); }

void contiguous(Inference& in) { in.alias(Aliasing::unpromised, in.dims(0), true); }

void permute(Inference& in) {
  const std::vector<int> order = in.axes(1);
  if (std::cmp_not_equal(order.size(), in.rank(0))) invalid("{} axes do not permute rank {}", order.size(), in.rank(0));
  Dims dims;
  for (const int axis : order) dims.push_back(in.dims(0)[axis]);
  in.alias(Aliasing::view, std::move(dims), in.value(0).contiguous && std::ranges::is_sorted(order));
}

void transpose(Inference& in) {
  Dims dims = in.dims(0);
  const bool moves = in.axis(1) != in.axis(2);
  if (moves) std::swap(dims[in.axis(1)], dims[in.axis(2)]);
  in.alias(Aliasing::view, std::move(dims), in.value(0).contiguous && !moves);
}

void expand(Inference& in) {
  Dims dims = in.sizes(1);
  const int added = static_cast<int>(dims.size()) - in.rank(0);
  for (int axis = 0; std::cmp_less(axis, dims.size()); ++axis) {
    if (dims[axis] == -1 && added >= 0 && axis >= added) dims[axis] = in.dims(0)[axis - added];
    in.require_at_most(0, dims[axis], "a size cannot be negative");
  }
  in.require_broadcastable(in.dims(0), dims);
  in.alias(Aliasing::view, std::move(dims), false);
}

void unsqueeze(Inference& in) {
  Dims dims = in.dims(0);
  dims.insert(dims.begin() + in.axis(1, in.rank(0) + 1), 1);
  in.alias(Aliasing::view, std::move(dims), in.value(0).contiguous);
}

void squeeze(Inference& in) {
  Dims dims = in.dims(0);
  const int axis = in.axis(1);
  if (!dims.empty() && dims[axis] == 1)
    dims.erase(dims.begin() + axis);
  else if (!dims.empty())
    in.require_different(dims[axis], 1, "the rank cannot depend on a symbolic size");
  in.alias(Aliasing::view, std::move(dims), in.value(0).contiguous);
}

void slice(Inference& in) {
  require_axes(in);
  const int64_t step = in.constant(4);
  if (step < 1) invalid("`step` must be positive, not {}", step);
  require_known_sign(in, 2);
  require_known_sign(in, 3);
  Dims dims = in.dims(0);
  Expr& length = dims[in.axis(1)];
  length = floor_div(max(clamped_bound(in, 3, length) - first_index(in), 0) + (step - 1), step);
  in.alias(Aliasing::view, std::move(dims), in.value(0).contiguous && in.axis(1) == 0 && step == 1);
}

void select(Inference& in) {
  require_axes(in);
  require_known_sign(in, 2);
  Dims dims = in.dims(0);
  const Expr& index = in.size(2);
  in.require_at_most(from_end(index) ? -index : index + 1, dims[in.axis(1)], "the index needs a longer axis");
  dims.erase(dims.begin() + in.axis(1));
  in.alias(Aliasing::view, std::move(dims), in.value(0).contiguous && in.axis(1) == 0);
}

OpRecord op(std::string_view name, std::vector<Param> params, void (*infer)(Inference&), TorchSpellings torch = {}) {
  params.insert(params.begin(), tensor());
  return {.name = name,
          .family = Family::view,
          .params = std::move(params),
          .infer = infer,
          .effect = Effect::moves_data,
          .torch = std::move(torch)};
}

}  // namespace

Expr first_index(const NodeView& node) { return clamped_bound(node, 2, 0); }

std::vector<OpRecord> views() {
  return {
      op("alias", {}, alias, {.function = "torch.ops.aten.alias({0})", .method = false, .symbol = "{0}[...]"}),
      op("view", {sizes("size")}, view, {.function = "{0}.view({1})"}),
      op("reshape", {sizes("shape")}, reshape),
      op("flatten", {constant("start_dim") | 0, constant("end_dim") | -1}, flatten),
      op("contiguous", {}, contiguous, {.function = "{0}.contiguous()"}),
      op("permute", {constants("dims")}, permute),
      op("transpose", {constant("dim0"), constant("dim1")}, transpose),
      op("expand", {sizes("size")}, expand, {.function = "{0}.expand({1})"}),
      op("unsqueeze", {constant("dim")}, unsqueeze),
      op("squeeze", {constant("dim")}, squeeze),
      op("slice", {constant("dim"), size("start") | None{}, size("end") | None{}, constant("step") | 1}, slice,
         {.function = "{0}[{axis}{range}]", .method = false}),
      op("select", {constant("dim"), size("index")}, select, {.symbol = "{0}[{axis}{2}]"}),
  };
}

}  // namespace shapefuzz::ops
