// Integer and bool arithmetic on ranges. Exact operands give exact results, wrapped as the hardware does.
#pragma once

#include "reference/element.h"

namespace shapefuzz::reference {

using Wide = __int128;

class Integers {
 public:
  explicit Integers(DType dtype) : dtype_(dtype), all_(info(dtype).range) {}

  /// The values from `lo` to `hi`, once stored in the dtype.
  Range wrap(Wide lo, Wide hi) const;

  Range neg(Range a) const { return wrap(-Wide{a.hi}, -Wide{a.lo}); }
  Range abs(Range a) const;
  Range add(Range a, Range b) const { return wrap(Wide{a.lo} + b.lo, Wide{a.hi} + b.hi); }
  Range sub(Range a, Range b) const { return wrap(Wide{a.lo} - b.hi, Wide{a.hi} - b.lo); }
  Range mul(Range a, Range b) const;
  /// A negative exponent gives the power rounded toward zero, and 0 for a base of 0.
  Range pow(Range a, Range b) const;
  /// These three throw InvalidProgram for a divisor of zero, and Undecidable if the hardware may trap.
  Range floor_divide(Range a, Range b) const;
  Range remainder(Range a, Range b) const;
  Range fmod(Range a, Range b) const;

  Range bitwise_not(Range a) const { return dtype_ == DType::boolean ? negated(a) : wrap(~a.hi, ~a.lo); }
  Range bitwise_and(Range a, Range b) const;
  Range bitwise_or(Range a, Range b) const;
  Range bitwise_xor(Range a, Range b) const;
  /// A count that is negative, or the dtype's width or more, shifts every bit out.
  Range shift_left(Range a, Range b) const;
  Range shift_right(Range a, Range b) const;

  static Range sign(Range a);
  static Range maximum(Range a, Range b) { return {std::max(a.lo, b.lo), std::max(a.hi, b.hi)}; }
  static Range minimum(Range a, Range b) { return {std::min(a.lo, b.lo), std::min(a.hi, b.hi)}; }

 private:
  void check_division(Range a, Range b) const;
  bool keeps_bits(int64_t shift) const { return shift >= 0 && shift < info(dtype_).bytes * 8; }

  DType dtype_;
  Range all_;
};

}  // namespace shapefuzz::reference
