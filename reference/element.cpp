#include "reference/element.h"

#include "reference/integer.h"
#include "reference/real.h"

namespace shapefuzz::reference {
namespace {

Interval to_real(Range integer) {
  const auto end = [](int64_t value, double outward) {
    const auto real = static_cast<double>(value);
    return static_cast<Wide>(real) == value ? real : std::nextafter(real, outward);
  };
  return {end(integer.lo, -INFINITY), end(integer.hi, INFINITY)};
}

/// Casting NaN, or a value that does not fit, is undefined.
Range to_integer(Interval real, DType dtype) {
  const Range all = info(dtype).range;
  const double lo = std::trunc(real.lo);
  const double hi = std::trunc(real.hi);
  if (!(lo >= static_cast<double>(all.lo) && hi < static_cast<double>(all.hi) + 1)) return all;
  return {static_cast<int64_t>(lo), static_cast<int64_t>(hi)};
}

}  // namespace

Element Element::exactly(Number value) {
  if (value.dtype() == DType::f64) return Interval::exactly(value.real());
  return Range{value.integer(), value.integer()};
}

Element Element::anything(DType dtype) { return is_float(dtype) ? Element(Interval::anything()) : info(dtype).range; }

Interval hull(Interval a, Interval b) {
  if (a.is_nan() || b.is_nan()) return a.is_nan() && b.is_nan() ? a : Interval::anything();
  return {lesser(a.lo, b.lo), greater(a.hi, b.hi)};
}

Element hull(DType dtype, Element a, Element b) {
  if (is_float(dtype)) return hull(a.real(), b.real());
  return Range{std::min(a.integer().lo, b.integer().lo), std::max(a.integer().hi, b.integer().hi)};
}

Range truth(DType dtype, Element element) {
  const auto nonzero = [](auto set) { return verdict(!set.contains(0), !(set.lo == 0 && set.hi == 0)); };
  return is_float(dtype) ? nonzero(element.real()) : nonzero(element.integer());
}

Element convert(Element element, DType from, DType to) {
  if (from == to) return element;
  if (to == DType::boolean) return truth(from, element);
  if (is_float(to)) return round_outward(to, is_float(from) ? element.real() : to_real(element.integer()));
  if (is_float(from)) return to_integer(element.real(), to);
  return Integers(to).wrap(element.integer().lo, element.integer().hi);
}

bool is_tight(DType dtype, Element element) {
  if (!is_float(dtype)) return element.integer().is_point();
  const Interval real = element.real();
  if (real.is_point() || real.is_nan()) return true;
  const auto digits = static_cast<double>(int64_t{1} << (info(dtype).precision / 2));
  return real.is_finite() && (real.hi - real.lo) * digits <= std::max(real.magnitude(), 1.0);
}

}  // namespace shapefuzz::reference
