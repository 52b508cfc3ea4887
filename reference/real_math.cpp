// The functions that a math library provides, to the accuracy that the target's profile states.
#include <algorithm>
#include <numbers>

#include "reference/real.h"

namespace shapefuzz::reference {
namespace {

constexpr Interval everywhere{-INFINITY, INFINITY};
constexpr Interval nonnegative{0, INFINITY};
constexpr Interval unit{-1, 1};
/// The most that glibc documents for the f64 functions that the reference itself calls.
constexpr double own_ulps = 2;

}  // namespace

Interval Reals::from_library(Interval exact, Interval limits, double absolute) const {
  if (!exact.is_ordered()) return exact;
  const double ulps = profile_.math_ulps + (dtype_ == DType::f64 ? own_ulps : 0);
  // Vector libraries promise nothing below the smallest normal number.
  const Interval wide = widen(exact, ulps, absolute + min_normal_);
  return {std::max(wide.lo, limits.lo), std::min(wide.hi, limits.hi)};
}

Interval Reals::rising(Function function, Interval a, Interval domain, Interval limits, double absolute) const {
  if (!a.is_ordered()) return a;
  if (a.hi < domain.lo || a.lo > domain.hi) return Interval::nan();
  if (a.lo < domain.lo || a.hi > domain.hi) return Interval::anything();
  const double lo = function(a.lo);
  return from_library({lo, a.is_point() ? lo : function(a.hi)}, limits, absolute);
}

Interval Reals::wave(Function function, Interval a) const {
  if (!a.is_finite()) return a.is_point() || a.is_nan() ? Interval::nan() : Interval::anything();
  const double start = function(a.lo);
  const double reach = std::min(a.hi - a.lo, 2.0);  // The slope is at most 1.
  return from_library({start - reach, start + reach}, unit);
}

Interval Reals::exp(Interval a) const { return rising(std::exp, a, everywhere, nonnegative); }
Interval Reals::log(Interval a) const { return rising(std::log, a, nonnegative, everywhere); }
Interval Reals::sin(Interval a) const { return wave(std::sin, a); }
Interval Reals::cos(Interval a) const { return wave(std::cos, a); }
Interval Reals::tanh(Interval a) const { return rising(std::tanh, a, everywhere, unit); }

Interval Reals::erf(Interval a) const {
  return rising(std::erf, a, everywhere, unit, dtype_ == DType::f64 ? 0 : profile_.erf_ulps * ulp_);
}

Interval Reals::sqrt(Interval a) const {
  if (!a.is_ordered()) return a;
  if (a.lo < 0) return a.hi < 0 ? Interval::nan() : Interval::anything();
  const Interval root{std::sqrt(a.lo), std::sqrt(a.hi)};
  if (a.is_point() && std::isnormal(a.lo) && std::fma(root.lo, root.lo, -a.lo) == 0) return rounded(root);
  const Interval wide = widen(root, 2);
  return {a.lo == 0 ? a.lo : wide.lo, a.hi == 0 ? a.hi : wide.hi};
}

Interval Reals::sigmoid(Interval a) const {
  const Reals inner = working();
  return from_library(inner.reciprocal(inner.add(Interval::exactly(1), inner.exp(neg(a)))), {0, 1});
}

Interval Reals::gelu(Interval a) const {
  const Reals inner = working();
  const Interval scaled = inner.mul(a, inner.widen(Interval::exactly(std::numbers::sqrt2 / 2), 1));
  const Interval share = inner.add(Interval::exactly(1), inner.erf(scaled));
  // Halving comes first in some kernels, and last, after a possible overflow, in others.
  const Interval half = Interval::exactly(0.5);
  return widen(hull(inner.mul(inner.mul(a, half), share), inner.mul(inner.mul(a, share), half)), 1, min_normal_);
}

}  // namespace shapefuzz::reference
