// Rounding, and the operations that IEEE 754 defines.
#include "reference/real.h"

#include <algorithm>
#include <cfloat>

namespace shapefuzz::reference {
namespace {

constexpr int f64_precision = DBL_MANT_DIG;
/// The sign of a zero that has been through an addition or a comparison is not judged: compilers drop `+ 0`.
constexpr Interval either_zero{-0.0, 0.0};

/// 2 to the power `exponent`, which must be that of a normal f64.
double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + DBL_MAX_EXP - 1) << (f64_precision - 1));
}

double largest(const DTypeInfo& format) {
  return power_of_two(format.max_exponent) * (2 - power_of_two(1 - format.precision));
}

double round_up(const DTypeInfo& format, double x) {
  if (!std::isfinite(x) || x == 0) return x;
  if (x > largest(format)) return INFINITY;
  if (std::abs(x) < power_of_two(1 - format.max_exponent)) {
    const double step = power_of_two(2 - format.max_exponent - format.precision);
    return std::ceil(x / step) * step;
  }
  const uint64_t dropped = (uint64_t{1} << (f64_precision - format.precision)) - 1;
  const uint64_t bits = std::bit_cast<uint64_t>(x) + (x > 0 ? dropped : 0);
  return std::max(std::bit_cast<double>(bits & ~dropped), -largest(format));
}

/// The f64 values around `result + error`, where `error` is what rounding to `result` lost.
Interval around(double result, double error) {
  return {error < 0 ? std::nextafter(result, -INFINITY) : result,
          error > 0 ? std::nextafter(result, INFINITY) : result};
}

Interval exact_sum(double a, double b) {
  const double sum = a + b;
  if (std::isinf(sum)) return around(sum, std::isfinite(a) && std::isfinite(b) ? -sum : 0);
  const double from_b = sum - a;
  return around(sum, (a - (sum - from_b)) + (b - from_b));
}

Interval exact_product(double a, double b) {
  const double product = a * b;
  if (a == 0 || b == 0 || !std::isfinite(a) || !std::isfinite(b)) return Interval::exactly(product);
  // This close to underflow the error term itself is lost.
  if (std::abs(product) < DBL_MIN / DBL_EPSILON) return {around(product, -1).lo, around(product, 1).hi};
  return around(product, std::isinf(product) ? -product : std::fma(a, b, -product));
}

/// An end at zero takes in the other zero too.
Interval with_either_zero(Interval x) { return {x.lo == 0 ? either_zero.lo : x.lo, x.hi == 0 ? either_zero.hi : x.hi}; }

/// The exponent of the lowest set bit of a finite, nonzero `x`.
int last_place(double x) {
  const auto bits = std::bit_cast<uint64_t>(std::abs(x));
  const int exponent = std::max(static_cast<int>(bits >> (f64_precision - 1)), 1) - (DBL_MAX_EXP - 1);
  return exponent - (f64_precision - 1) + std::min(std::countr_zero(bits), f64_precision - 1);
}

bool is_power_of_two(double x) { return std::isfinite(x) && x != 0 && last_place(x) == std::ilogb(x); }

}  // namespace

Interval round_outward(DType dtype, Interval x) {
  if (dtype == DType::f64) return x;
  return {-round_up(info(dtype), -x.lo), round_up(info(dtype), x.hi)};
}

Reals::Reals(DType dtype, const Profile& profile)
    : dtype_(dtype),
      profile_(profile),
      ulp_(power_of_two(1 - info(working_dtype(dtype)).precision)),
      min_normal_(power_of_two(1 - info(working_dtype(dtype)).max_exponent)) {}

Interval Reals::widen(Interval x, double ulps, double absolute) const {
  const auto up = [&](double end) {
    return std::isfinite(end) ? end + ((std::abs(end) * ulps * ulp_) + absolute) : end;
  };
  return rounded({-up(-x.lo), up(x.hi)});
}

Interval Reals::add(Interval a, Interval b) const {
  if (!a.is_ordered() || !b.is_ordered()) return unordered_result(a, b);
  if ((a.lo == -INFINITY && b.hi == INFINITY) || (a.hi == INFINITY && b.lo == -INFINITY))
    return a.is_point() && b.is_point() ? Interval::nan() : Interval::anything();
  return with_either_zero(rounded({exact_sum(a.lo, b.lo).lo, exact_sum(a.hi, b.hi).hi}));
}

Interval Reals::mul(Interval a, Interval b) const {
  if (!a.is_ordered() || !b.is_ordered()) return unordered_result(a, b);
  if ((a.contains(0) && !b.is_finite()) || (b.contains(0) && !a.is_finite()))
    return a.is_point() && b.is_point() ? Interval::nan() : Interval::anything();
  return rounded(over_corners(a, b, exact_product));
}

Interval Reals::div(Interval a, Interval b) const {
  if (!a.is_ordered() || !b.is_ordered()) return unordered_result(a, b);
  if ((a.contains(0) && b.contains(0)) || (!a.is_finite() && !b.is_finite()))
    return a.is_point() && b.is_point() ? Interval::nan() : Interval::anything();
  if (std::signbit(b.lo) != std::signbit(b.hi)) return Interval::anything();
  // Compilers, and PyTorch itself, multiply by the reciprocal. That is exact only for a power of two, and can overflow.
  if (b.is_point() && is_power_of_two(b.lo) && std::abs(b.lo) >= min_normal_)
    return mul(a, Interval::exactly(1 / b.lo));
  return over_corners(a, b, [&](double x, double y) {
    if (x == 0 || y == 0 || std::isinf(x) || std::isinf(y))
      if (y == 0 || std::abs(y) >= min_normal_) return Interval::exactly(x / y);
    const Interval quotient = std::isinf(x / y) ? around(x / y, -x / y) : Interval::exactly(x / y);
    const double ulps = std::abs(y) * min_normal_ > 1 ? 8 : 2;  // A subnormal reciprocal has lost two bits at most.
    const Interval result = widen(quotient, ulps, min_normal_ * ulp_);
    return std::abs(y) < min_normal_ ? hull(result, Interval::exactly(x * std::copysign(INFINITY, y))) : result;
  });
}

Interval Reals::floor_divide(Interval a, Interval b) const {
  if (!a.is_ordered() || !b.is_ordered()) return unordered_result(a, b);
  if (b.contains(0)) return b.is_point() ? div(a, b) : Interval::anything();
  if (!a.is_finite()) return a.is_point() ? Interval::nan() : Interval::anything();
  const Interval whole = over_corners(a, b, [&](double x, double y) {
    const double rest = std::fmod(x, y);
    const double quotient = std::round((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0) ? 1 : 0);
    // PyTorch divides in the dtype and rounds, which finds the true integer only while that is small.
    if (std::abs(quotient) < power_of_two(info(dtype_).precision - 3)) return Interval::exactly(quotient);
    if (std::isinf(quotient)) return Interval::anything();
    return widen(Interval::exactly(quotient), 0, std::abs(quotient) * power_of_two(3 - info(dtype_).precision));
  });
  return with_either_zero(whole);
}

Interval Reals::remainder(Interval a, Interval b) const {
  if (!a.is_ordered() || !b.is_ordered()) return unordered_result(a, b);
  // The vector `fmod` of PyTorch's math library is undefined once the quotient overflows.
  const bool overflows = !b.contains(0) && a.is_finite() && !div(a, b).is_finite();
  if (a.is_point() && b.is_point() && !overflows) {
    const double rest = std::fmod(a.lo, b.lo);
    if (std::isnan(rest)) return Interval::nan();
    return add(Interval::exactly(rest), rest != 0 && (rest < 0) != (b.lo < 0) ? b : Interval{});
  }
  if (overflows || b.contains(0) || !a.is_finite() || !b.is_finite()) return Interval::anything();
  const Interval quotient = floor_divide(a, b);
  return quotient.is_point() ? sub(a, mul(quotient, b)) : hull(either_zero, b);
}

Interval Reals::fmod(Interval a, Interval b) const {
  const Interval rest = remainder(abs(a), abs(b));
  if (!rest.is_ordered() || a.lo >= 0) return rest;
  return a.hi <= 0 ? neg(rest) : hull(rest, neg(rest));
}

Interval Reals::abs(Interval a) {
  if (!a.is_ordered()) return a;
  return {a.contains(0) ? 0 : std::min(std::abs(a.lo), std::abs(a.hi)), a.magnitude()};
}

Interval Reals::sign(Interval a) {
  if (a.is_nan()) return either_zero;
  const auto of = [](double x) { return x == 0 ? x : std::copysign(1.0, x); };
  return with_either_zero({of(a.lo), of(a.hi)});
}

Interval Reals::maximum(Interval a, Interval b) {
  if (!a.is_ordered() || !b.is_ordered()) return unordered_result(a, b);
  return with_either_zero({std::max(a.lo, b.lo), std::max(a.hi, b.hi)});
}

void Sum::add(Interval term) {
  if (term.lo == 0 && term.hi == 0) return;
  has_nan_ |= term.is_nan();
  has_positive_ |= term.hi > 0;
  has_negative_ |= term.lo < 0;
  exact_ &= term.is_point();
  sum_ = {sum_.lo + term.lo, sum_.hi + term.hi};
  ++count_;
  if (term.is_point() && std::isinf(term.lo)) return;
  magnitude_ += term.magnitude();
  if (exact_) last_place_ = std::min(last_place_, last_place(term.lo));
}

Interval Sum::total() const {
  if (has_nan_) return Interval::nan();
  if (count_ == 0) return either_zero;
  const DTypeInfo& format = info(dtype_);
  // Each of the count - 1 additions loses half an ulp of a partial sum, in the target's dtype and in our own.
  const double loss =
      static_cast<double>(count_ - 1) * (power_of_two(-format.precision) + power_of_two(-f64_precision));
  const double relative = (loss < 0.5 ? loss / (1 - loss) : std::expm1(loss)) * (1 + (8 * DBL_EPSILON));
  if (!(magnitude_ * (1 + relative) <= largest(format))) {  // A partial sum may overflow.
    if (has_positive_ && has_negative_) return Interval::anything();
    const double infinity = has_positive_ ? INFINITY : -INFINITY;
    const double nearest =
        std::min(std::abs(has_positive_ ? sum_.lo : sum_.hi), DBL_MAX) * std::max(1 - (2 * relative), 0.0);
    return round_outward(dtype_,
                         hull(Interval::exactly(std::copysign(nearest, infinity)), Interval::exactly(infinity)));
  }
  if (!sum_.is_finite()) return sum_;  // An infinite term decides, or two opposite ones give NaN.
  // With every term a multiple of one power of two and their magnitudes small enough, no partial sum is rounded.
  if (exact_ && magnitude_ < std::ldexp(1.0, last_place_ + format.precision))
    return with_either_zero(round_outward(dtype_, sum_));
  const double radius = magnitude_ * relative;
  Interval bounds{exact_sum(sum_.lo, -radius).lo, exact_sum(sum_.hi, radius).hi};
  if (!has_negative_) bounds.lo = std::max(bounds.lo, 0.0);
  if (!has_positive_) bounds.hi = std::min(bounds.hi, 0.0);
  return with_either_zero(round_outward(dtype_, bounds));
}

void Product::add(Interval factor) {
  if (!factor.is_finite() || factor.magnitude() == 0) {
    special_ = wide_.mul(special_, factor);
    return;
  }
  ordinary_ = wide_.mul(ordinary_, factor);
  largest_ *= std::max(factor.magnitude(), 1.0);
  smallest_ *= std::min(Reals::abs(factor).lo, 1.0);
  ++count_;
}

Interval Product::total() const {
  const DTypeInfo& format = info(dtype_);
  const double loss = static_cast<double>(std::max<int64_t>(count_ - 1, 0)) * power_of_two(-format.precision);
  const double relative = std::expm1(loss) * (1 + (8 * DBL_EPSILON));
  const double min_normal = power_of_two(1 - format.max_exponent);
  if (special_.is_nan()) return special_;
  if (!(largest_ * (1 + relative) <= largest(format))) return Interval::anything();  // A partial product may overflow.
  Interval product = round_outward(dtype_, ordinary_);
  const bool may_underflow = smallest_ * (1 - relative) < min_normal;
  // If the digits of the whole product fit in the dtype, so do those of each part.
  if (!product.is_point() || may_underflow) {
    const double lost = may_underflow ? 2 * relative * min_normal * largest_ : 0;
    const double radius = (ordinary_.magnitude() * relative) + lost;
    product = {exact_sum(ordinary_.lo, -radius).lo, exact_sum(ordinary_.hi, radius).hi};
  }
  return round_outward(dtype_, wide_.mul(product, special_));
}

}  // namespace shapefuzz::reference
