#include "ir/dtype.h"

#include <algorithm>
#include <cmath>

namespace shapefuzz {
namespace {

int category(DType dtype) {
  if (dtype == DType::boolean) return 0;
  return is_float(dtype) ? 2 : 1;
}

}  // namespace

std::optional<DType> dtype_named(std::string_view name) {
  for (const DType dtype : all_dtypes)
    if (name_of(dtype) == name) return dtype;
  return std::nullopt;
}

DType promote(DType a, DType b) {
  const auto [narrow, wide] = std::minmax(a, b);
  if (narrow == DType::u8 && wide == DType::i8) return DType::i16;
  if (narrow == DType::f16 && wide == DType::bf16) return DType::f32;
  return wide;
}

bool can_cast(DType from, DType to) { return category(from) <= category(to); }

void Promotion::add(DType dtype, Tier tier) {
  if (tier == Tier::python_scalar && is_float(dtype)) dtype = DType::f32;  // PyTorch's default dtype
  std::optional<DType>& seen = tiers_[static_cast<size_t>(tier)];
  seen = seen ? promote(*seen, dtype) : dtype;
}

DType Promotion::result() const {
  std::optional<DType> result;
  for (const std::optional<DType>& tier : tiers_)
    if (tier && (!result || category(*tier) > category(*result))) result = tier;
  return result.value_or(DType::f32);
}

double round_to(DType dtype, double value) {
  if (dtype == DType::f32) return static_cast<float>(value);
  if (dtype == DType::f64 || value == 0 || !std::isfinite(value)) return value;
  const DTypeInfo& format = info(dtype);
  const int last_place = std::max(std::ilogb(value), 1 - format.max_exponent) - format.precision + 1;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  return std::abs(rounded) < std::ldexp(2.0, format.max_exponent) ? rounded : std::copysign(INFINITY, value);
}

}  // namespace shapefuzz
