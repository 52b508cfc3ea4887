#pragma once

namespace shapefuzz::reference {

/// How accurate a target's math library is. Errors count units in the last place of the type that it computes in.
struct Profile {
  double math_ulps = 4;  ///< Of exp, log, sin and the like, relative to the result.
  double erf_ulps = 0;   ///< Of erf in f32, relative to 1: some libraries approximate it to an absolute error.
  /// What sigmoid may add relative to 1, and tanh relative to its result, even past the ends of their ranges.
  double sigmoid_ulps = 0;
  bool flushes_subnormals = false;  ///< Any op may take a subnormal operand for zero, or give zero for such a result.
};

}  // namespace shapefuzz::reference
