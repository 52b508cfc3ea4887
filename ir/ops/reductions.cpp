// Ops that combine the elements along some axes.
#include "ir/ops/families.h"

namespace shapefuzz::ops {
namespace {

constexpr int dim = 1;
constexpr int keepdim = 2;

Dims reduced_dims(const Inference& in) {
  const std::vector<bool> reduced = in.reduced_axes(dim);
  Dims dims;
  for (int axis = 0; axis < in.rank(0); ++axis)
    if (!reduced[axis] || in.flag(keepdim)) dims.push_back(reduced[axis] ? 1 : in.dims(0)[axis]);
  return dims;
}

/// For reductions that have no identity element.
Dims reduced_nonempty_dims(Inference& in) {
  const std::vector<bool> reduced = in.reduced_axes(dim);
  for (int axis = 0; axis < in.rank(0); ++axis)
    if (reduced[axis]) in.require_at_most(1, in.dims(0)[axis], "a reduced axis must have at least one element");
  return reduced_dims(in);
}

void sum(Inference& in) {
  in.result(in.compute_in(is_float(in.dtype(0)) ? in.dtype(0) : DType::i64), reduced_dims(in));
}

void mean(Inference& in) { in.result(in.dtype(0), reduced_dims(in)); }

void extremum(Inference& in) { in.result(in.dtype(0), reduced_nonempty_dims(in)); }

void position(Inference& in) { in.result(DType::i64, reduced_nonempty_dims(in)); }

void extremum_and_position(Inference& in) {
  extremum(in);
  position(in);
}

/// PyTorch keeps u8, which it once used for masks.
void logical(Inference& in) { in.result(in.dtype(0) == DType::u8 ? DType::u8 : DType::boolean, reduced_dims(in)); }

void normalization(Inference& in) {
  in.axis(dim);
  in.result(in.dtype(0), in.dims(0));
}

OpRecord reduction(std::string_view name, Param axes, void (*infer)(Inference&), DTypeSet dtypes,
                   TorchSpellings torch = {}) {
  return {.name = name,
          .family = Family::reduction,
          .params = {tensor(), std::move(axes), flag("keepdim")},
          .infer = infer,
          .dtypes = dtypes,
          .torch = std::move(torch)};
}

OpRecord along_axis(std::string_view name, void (*infer)(Inference&), DTypeSet dtypes) {
  return {.name = name,
          .family = Family::reduction,
          .params = {tensor(), constant("dim")},
          .infer = infer,
          .dtypes = dtypes};
}

}  // namespace

std::vector<OpRecord> reductions() {
  const Param any_axes = constants("dim") | None{};
  const Param one_or_all_axes = constant("dim") | None{};
  return {
      reduction("sum", any_axes, sum, dtypes::all),
      reduction("mean", any_axes, mean, dtypes::floats),
      reduction("amax", any_axes, extremum, dtypes::all),
      reduction("amin", any_axes, extremum, dtypes::all),
      reduction("argmax", one_or_all_axes, position, dtypes::numbers),
      reduction("argmin", one_or_all_axes, position, dtypes::numbers),
      reduction("max", constant("dim"), extremum_and_position, dtypes::all),
      reduction("min", constant("dim"), extremum_and_position, dtypes::all),
      reduction("any", one_or_all_axes, logical, dtypes::all),
      reduction("all", one_or_all_axes, logical, dtypes::all),
      along_axis("softmax", normalization, dtypes::floats),
      along_axis("log_softmax", normalization, dtypes::floats),
  };
}

}  // namespace shapefuzz::ops
