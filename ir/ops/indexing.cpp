// Ops that join tensors, or pick elements by index or by mask.
#include <algorithm>

#include "ir/ops/families.h"

namespace shapefuzz::ops {
namespace {

void cat(Inference& in) {
  const std::vector<ValueId> parts = in.list(0);
  if (parts.empty()) invalid("needs at least one tensor");
  // PyTorch passes over tensors of shape [0], whatever the rank of the others.
  const auto has_shape = [&](ValueId id) { return in.graph()[id].type.dims != Dims{0}; };
  const auto first = std::ranges::find_if(parts, has_shape);
  const Type& model = in.graph()[first == parts.end() ? parts.front() : *first].type;
  if (model.rank() == 0) invalid("cannot join tensors of rank 0");

  const int joined = in.axis(1, model.rank());
  DType dtype = model.dtype;
  Dims dims = model.dims;
  dims[joined] = 0;
  for (const ValueId id : parts) {
    const Type& part = in.graph()[id].type;
    dtype = promote(dtype, part.dtype);
    if (!has_shape(id)) continue;
    if (part.rank() != model.rank()) invalid("cannot join ranks {} and {}", model.rank(), part.rank());
    for (int axis = 0; axis < part.rank(); ++axis)
      if (axis != joined) in.require_equal(dims[axis], part.dims[axis], "sizes off the joined axis must match");
    dims[joined] = dims[joined] + part.dims[joined];
  }
  // From rank 4 on, sizes of 1 can make contiguous parts pass for channels-last.
  in.result(in.compute_in(dtype), std::move(dims), in.operands_contiguous() && model.rank() < 4);
}

void one_hot(Inference& in) {
  Dims dims = in.dims(0);
  if (in.size(1) == -1) {
    in.require_at_most(1, product(dims), "the number of classes cannot be inferred from an empty tensor");
    dims.push_back(in.new_size(Range::at_least(1)));
  } else {
    in.require_at_most(1, in.size(1), "there must be at least one class");
    dims.push_back(in.size(1));
  }
  in.result(DType::i64, std::move(dims));
}

Expr count_of(Inference& in, int param) { return in.new_size({0, product(in.dims(param)).range().hi}); }

void nonzero(Inference& in) {
  const int rank = in.rank(0);
  in.result(DType::i64, {count_of(in, 0), rank}, false);
}

/// The dims of `x` that the mask in `x[mask]` does not cover.
Dims unmasked_dims(Inference& in) {
  if (in.dtype(1) != DType::boolean) invalid("the mask must be bool, not {}", name_of(in.dtype(1)));
  if (in.rank(1) == 0 || in.rank(1) > in.rank(0))
    invalid("a mask of rank {} cannot index rank {}", in.rank(1), in.rank(0));
  for (int axis = 0; axis < in.rank(1); ++axis)
    in.require_equal(in.dims(1)[axis], in.dims(0)[axis], "the mask must match the leading sizes");
  return {in.dims(0).begin() + in.rank(1), in.dims(0).end()};
}

void mask_select(Inference& in) {
  Dims dims = unmasked_dims(in);
  dims.insert(dims.begin(), count_of(in, 1));
  in.result(in.dtype(0), std::move(dims), false);
}

void mask_put(Inference& in) {
  Dims dims = unmasked_dims(in);
  dims.insert(dims.begin(), count_of(in, 1));
  if (in.dtype(2) != in.dtype(0)) invalid("the values must be {}, not {}", name_of(in.dtype(0)), name_of(in.dtype(2)));
  in.require_broadcastable(in.dims(2), dims);
  in.result(in.dtype(0), in.dims(0));
}

void index_select(Inference& in) {
  if (in.dtype(2) != DType::i64 && in.dtype(2) != DType::i32)
    invalid("the index must be i32 or i64, not {}", name_of(in.dtype(2)));
  if (in.rank(2) > 1) invalid("the index must have rank 0 or 1, not {}", in.rank(2));
  const int axis = in.axis(1);
  Dims dims = in.dims(0);
  if (dims.empty())
    in.require_equal(product(in.dims(2)), 1, "a tensor of rank 0 takes exactly one index");
  else
    dims[axis] = product(in.dims(2));
  in.result(in.dtype(0), std::move(dims));
}

}  // namespace

std::vector<OpRecord> indexing() {
  constexpr Family family = Family::indexing;
  return {
      {.name = "cat",
       .family = family,
       .params = {tensors("tensors"), constant("dim") | 0},
       .infer = cat,
       .has_out = true,
       .effect = Effect::moves_data,
       .torch = {.method = false}},
      {.name = "one_hot",
       .family = family,
       .params = {tensor("tensor"), size("num_classes") | -1},
       .infer = one_hot,
       .dtypes = {DType::i64},
       .torch = {.function = "torch.nn.functional.one_hot", .method = false}},
      {.name = "nonzero", .family = family, .params = {tensor()}, .infer = nonzero},
      {.name = "mask_select",
       .family = family,
       .params = {tensor(), tensor("mask")},
       .infer = mask_select,
       .effect = Effect::moves_data,
       .torch = {.function = "{0}[{1}]", .method = false}},
      {.name = "mask_put",
       .family = family,
       .params = {tensor(), tensor("mask"), tensor("values")},
       .infer = mask_put,
       .has_in_place = true,
       .torch = {.function = "{0}.index_put(({1},), {2})", .method = false, .symbol_in_place = "{0}[{1}] = {2}"}},
      {.name = "index_select",
       .family = family,
       .params = {tensor(), constant("dim"), tensor("index")},
       .infer = index_select,
       .has_out = true,
       .effect = Effect::moves_data},
  };
}

}  // namespace shapefuzz::ops
