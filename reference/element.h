// What the reference knows of one element: the set of values that a correct implementation may give.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "ir/host_tensor.h"

namespace shapefuzz::reference {

/// The floats from `lo` to `hi`, where -0 is less than +0. Two sets are special: NaN at both ends is exactly NaN, and
/// -inf to +inf is anything at all, NaN included.
struct Interval {
  double lo = 0;
  double hi = 0;

  static Interval exactly(double value) { return {value, value}; }
  static Interval nan() { return exactly(NAN); }
  static Interval anything() { return {-INFINITY, INFINITY}; }

  bool is_nan() const { return std::isnan(lo); }
  bool is_anything() const { return lo == -INFINITY && hi == INFINITY; }
  /// Not NaN, and cannot be.
  bool is_ordered() const { return !is_nan() && !is_anything(); }
  bool is_point() const { return lo == hi; }
  bool is_finite() const { return std::isfinite(lo) && std::isfinite(hi); }
  bool contains(double value) const { return std::isnan(value) ? !is_ordered() : lo <= value && value <= hi; }
  double magnitude() const { return std::max(std::abs(lo), std::abs(hi)); }
};

/// `min` and `max` that tell the zeros apart.
inline double lesser(double a, double b) { return a < b || (a == b && std::signbit(a)) ? a : b; }
inline double greater(double a, double b) { return a > b || (a == b && !std::signbit(a)) ? a : b; }

inline constexpr Range no{0, 0};
inline constexpr Range yes{1, 1};
inline constexpr Range undecided{0, 1};

constexpr Range verdict(bool surely, bool possibly) { return {surely ? 1 : 0, possibly ? 1 : 0}; }
constexpr Range negated(Range truth) { return {1 - truth.hi, 1 - truth.lo}; }

/// An Interval if its tensor's dtype is a float, else a Range.
class Element {
 public:
  Element() = default;
  Element(Interval real) : bits_(std::bit_cast<Bits>(real)) {}     // NOLINT(google-explicit-constructor)
  Element(Range integer) : bits_(std::bit_cast<Bits>(integer)) {}  // NOLINT(google-explicit-constructor)

  static Element exactly(Number value);
  static Element anything(DType dtype);

  Interval real() const { return std::bit_cast<Interval>(bits_); }
  Range integer() const { return std::bit_cast<Range>(bits_); }

 private:
  using Bits = std::array<uint64_t, 2>;
  Bits bits_{};  ///< All zeros is zero in every dtype.
};

using Elements = std::vector<Element>;

/// A size, an index or a branch hangs on a value that the bounds do not pin down, so the call cannot be judged.
struct Undecidable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Interval hull(Interval a, Interval b);
Element hull(DType dtype, Element a, Element b);

/// Whether the element is nonzero.
Range truth(DType dtype, Element element);

/// A cast. A float result also keeps the unrounded value, since a compiler may carry that on.
Element convert(Element element, DType from, DType to);

/// Whether the element is one integer, or a float known to half of its dtype's digits (taking values under 1 as 1).
bool is_tight(DType dtype, Element element);

}  // namespace shapefuzz::reference
