#include "reference/integer.h"

#include <algorithm>

#include "ir/error.h"

namespace shapefuzz::reference {
namespace {

Wide floored_quotient(Wide a, Wide b) { return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

Range point(int64_t value) { return {value, value}; }

}  // namespace

Range Integers::wrap(Wide lo, Wide hi) const {
  if (dtype_ == DType::boolean) return verdict(lo > 0 || hi < 0, lo != 0 || hi != 0);
  if (lo < all_.lo || hi > all_.hi) {
    const Wide period = Wide{all_.hi} - all_.lo + 1;
    const Wide shift = floored_quotient(lo - all_.lo, period) * period;
    lo -= shift;
    hi -= shift;
  }
  return hi > all_.hi ? all_ : Range{static_cast<int64_t>(lo), static_cast<int64_t>(hi)};
}

Range Integers::abs(Range a) const {
  if (a.lo >= 0) return a;
  return a.hi <= 0 ? neg(a) : wrap(0, std::max(-Wide{a.lo}, Wide{a.hi}));
}

Range Integers::sign(Range a) { return {std::clamp<int64_t>(a.lo, -1, 1), std::clamp<int64_t>(a.hi, -1, 1)}; }

Range Integers::mul(Range a, Range b) const {
  const auto [lo, hi] = std::minmax({Wide{a.lo} * b.lo, Wide{a.lo} * b.hi, Wide{a.hi} * b.lo, Wide{a.hi} * b.hi});
  return wrap(lo, hi);
}

Range Integers::pow(Range a, Range b) const {
  if (!b.is_point()) return all_;
  if (b.lo < 0) {
    if (!a.is_point()) return {-1, 1};
    if (a.lo != 1 && a.lo != -1) return point(0);
    return b.lo % 2 == 0 ? point(1) : a;
  }
  Range result = point(1);
  for (int64_t rest = b.lo; rest > 0; rest /= 2, a = mul(a, a))
    if (rest % 2 == 1) result = mul(result, a);
  return result;
}

void Integers::check_division(Range a, Range b) const {
  if (b == point(0)) invalid("integer division by zero");
  if (b.contains(0)) throw Undecidable("an integer divisor may be zero");
  if (info(dtype_).bytes >= 4 && a.lo == all_.lo && b.contains(-1)) throw Undecidable("a quotient may overflow");
}

Range Integers::floor_divide(Range a, Range b) const {
  check_division(a, b);
  const auto [lo, hi] = std::minmax({floored_quotient(a.lo, b.lo), floored_quotient(a.lo, b.hi),
                                     floored_quotient(a.hi, b.lo), floored_quotient(a.hi, b.hi)});
  return wrap(lo, hi);
}

Range Integers::remainder(Range a, Range b) const {
  check_division(a, b);
  const Wide quotient = floored_quotient(a.lo, b.lo);
  if (b.is_point() && quotient == floored_quotient(a.hi, b.lo))
    return wrap(a.lo - (quotient * b.lo), a.hi - (quotient * b.lo));
  return b.lo > 0 ? Range{0, b.hi - 1} : Range{b.lo + 1, 0};
}

Range Integers::fmod(Range a, Range b) const {
  check_division(a, b);
  if (a.is_point() && b.is_point()) return point(a.lo % b.lo);
  const int64_t most = b.lo > 0 ? b.hi - 1 : ~b.lo;
  return {std::clamp<int64_t>(a.lo, -most, 0), std::clamp<int64_t>(a.hi, 0, most)};
}

Range Integers::shift_left(Range a, Range b) const {
  if (!b.is_point()) return all_;
  return keeps_bits(b.lo) ? wrap(Wide{a.lo} << b.lo, Wide{a.hi} << b.lo) : point(0);
}

Range Integers::shift_right(Range a, Range b) const {
  if (!b.is_point()) return {std::min<int64_t>(a.lo, 0), std::max<int64_t>(a.hi, -1)};
  const int64_t count = keeps_bits(b.lo) ? b.lo : 63;
  return {a.lo >> count, a.hi >> count};
}

Range Integers::bitwise_and(Range a, Range b) const {
  if (dtype_ == DType::boolean) return minimum(a, b);
  return a.is_point() && b.is_point() ? point(a.lo & b.lo) : all_;
}

Range Integers::bitwise_or(Range a, Range b) const {
  if (dtype_ == DType::boolean) return maximum(a, b);
  return a.is_point() && b.is_point() ? point(a.lo | b.lo) : all_;
}

Range Integers::bitwise_xor(Range a, Range b) const { return a.is_point() && b.is_point() ? point(a.lo ^ b.lo) : all_; }

}  // namespace shapefuzz::reference
