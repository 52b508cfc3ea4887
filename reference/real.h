// Float arithmetic on intervals. Each result holds the exact value and both of its neighbors in the dtype, so it
// covers an implementation that rounds here, one that carries on in a wider type, and one that fuses into an FMA.
#pragma once

#include "reference/element.h"
#include "reference/profile.h"

namespace shapefuzz::reference {

/// The smallest interval with ends in `dtype` that holds `x`.
Interval round_outward(DType dtype, Interval x);

/// The result of an op that gives NaN if either operand is NaN, where one is or may be.
inline Interval unordered_result(Interval a, Interval b) {
  return a.is_nan() || b.is_nan() ? Interval::nan() : Interval::anything();
}

/// The hull of `function` at the ends of `a` and `b`, which bounds it if it is monotonic in each.
template <class Function>
Interval over_corners(Interval a, Interval b, Function function) {
  const auto is_single = [](Interval x) { return std::bit_cast<uint64_t>(x.lo) == std::bit_cast<uint64_t>(x.hi); };
  if (is_single(a) && is_single(b)) return function(a.lo, b.lo);
  return hull(hull(function(a.lo, b.lo), function(a.lo, b.hi)), hull(function(a.hi, b.lo), function(a.hi, b.hi)));
}

/// What implementations compute in: f32 for the half types.
constexpr DType working_dtype(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }

class Reals {
 public:
  Reals(DType dtype, const Profile& profile);

  /// For the steps inside an op that is rounded to the dtype once, by `rounded`.
  Reals working() const { return {working_dtype(dtype_), profile_}; }
  Interval rounded(Interval x) const { return round_outward(dtype_, x); }
  Interval constant(double value) const { return rounded(Interval::exactly(value)); }
  /// Allows `ulps` of relative error in the working dtype, and `absolute` on top.
  Interval widen(Interval x, double ulps, double absolute = 0) const;

  Interval add(Interval a, Interval b) const;
  Interval sub(Interval a, Interval b) const { return add(a, neg(b)); }
  Interval mul(Interval a, Interval b) const;
  Interval div(Interval a, Interval b) const;
  Interval floor_divide(Interval a, Interval b) const;
  Interval remainder(Interval a, Interval b) const;
  Interval fmod(Interval a, Interval b) const;

  static Interval neg(Interval a) { return {-a.hi, -a.lo}; }
  static Interval abs(Interval a);
  static Interval sign(Interval a);
  static Interval maximum(Interval a, Interval b);
  static Interval minimum(Interval a, Interval b) { return neg(maximum(neg(a), neg(b))); }
  static Interval floor(Interval a) { return {std::floor(a.lo), std::floor(a.hi)}; }
  static Interval ceil(Interval a) { return {std::ceil(a.lo), std::ceil(a.hi)}; }
  static Interval trunc(Interval a) { return {std::trunc(a.lo), std::trunc(a.hi)}; }
  static Interval round(Interval a) { return {std::nearbyint(a.lo), std::nearbyint(a.hi)}; }

  Interval exp(Interval a) const;
  Interval exp2(Interval a) const;
  Interval expm1(Interval a) const;
  Interval log(Interval a) const;
  Interval log2(Interval a) const;
  Interval log10(Interval a) const;
  Interval log1p(Interval a) const;
  Interval sqrt(Interval a) const;
  Interval rsqrt(Interval a) const { return reciprocal(sqrt(a)); }
  Interval reciprocal(Interval a) const { return div(Interval::exactly(1), a); }
  Interval sin(Interval a) const;
  Interval cos(Interval a) const;
  Interval tan(Interval a) const;
  Interval asin(Interval a) const;
  Interval acos(Interval a) const;
  Interval atan(Interval a) const;
  Interval sinh(Interval a) const;
  Interval cosh(Interval a) const;
  Interval tanh(Interval a) const;
  Interval asinh(Interval a) const;
  Interval acosh(Interval a) const;
  Interval atanh(Interval a) const;
  Interval erf(Interval a) const;
  Interval erfc(Interval a) const;
  Interval sigmoid(Interval a) const;
  Interval gelu(Interval a) const;
  Interval atan2(Interval a, Interval b) const;
  Interval hypot(Interval a, Interval b) const;
  Interval pow(Interval a, Interval b) const;
  /// Where `b` is a Python number, implementations put products and roots in the place of `pow`.
  Interval pow_by_number(Interval a, Interval b) const;

 private:
  using Function = double (*)(double);

  /// What a math library may return where the true results are `exact`, and never leave `limits`.
  Interval from_library(Interval exact, Interval limits, double absolute = 0) const;
  /// `function` must not decrease over `domain`, and is NaN outside it.
  Interval rising(Function function, Interval a, Interval domain, Interval limits, double absolute = 0) const;
  Interval wave(Function function, Interval a) const;

  DType dtype_;
  Profile profile_;
  double ulp_;         ///< Of 1, in the working dtype.
  double min_normal_;  ///< Of the working dtype.
};

/// A sum whose bound holds for every order and grouping of its terms.
class Sum {
 public:
  /// Partial sums are kept in `dtype` or better.
  explicit Sum(DType dtype) : dtype_(dtype) {}

  void add(Interval term);
  Interval total() const;

 private:
  DType dtype_;
  Interval sum_;
  double magnitude_ = 0;                              ///< Of the finite terms.
  int64_t count_ = 0;                                 ///< Of the terms that are not zero.
  int last_place_ = std::numeric_limits<int>::max();  ///< Every exact term is a multiple of 2 to this power.
  bool exact_ = true;
  bool has_nan_ = false;
  bool has_positive_ = false;
  bool has_negative_ = false;
};

/// A product whose bound holds for every order and grouping of its factors.
class Product {
 public:
  /// Partial products are kept in `dtype` or better.
  explicit Product(DType dtype) : dtype_(dtype), wide_(DType::f64, {}) {}

  void add(Interval factor);
  Interval total() const;

 private:
  DType dtype_;
  Reals wide_;
  Interval ordinary_{1, 1};  ///< Of the factors that are finite and not zero.
  Interval special_{1, 1};   ///< Of the others.
  double largest_ = 1;       ///< No partial product of ordinary factors has a greater magnitude,
  double smallest_ = 1;      ///< or a lesser one.
  int64_t count_ = 0;
};

}  // namespace shapefuzz::reference
