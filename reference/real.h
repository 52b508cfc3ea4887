// Float arithmetic on intervals. Each result holds the exact value and both of its neighbors in the dtype, so it
// covers an implementation that rounds here, one that carries on in a wider type, and one that fuses into an FMA.
#pragma once

#include "reference/element.h"
#include "reference/profile.h"

namespace shapefuzz::reference {

/// The smallest interval with ends in `dtype` that holds `x`.
Interval round_outward(DType dtype, Interval x);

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
  Interval log(Interval a) const;
  Interval sqrt(Interval a) const;
  Interval rsqrt(Interval a) const { return reciprocal(sqrt(a)); }
  Interval reciprocal(Interval a) const { return div(Interval::exactly(1), a); }
  Interval sin(Interval a) const;
  Interval cos(Interval a) const;
  Interval tanh(Interval a) const;
  Interval erf(Interval a) const;
  Interval sigmoid(Interval a) const;
  Interval gelu(Interval a) const;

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

}  // namespace shapefuzz::reference
