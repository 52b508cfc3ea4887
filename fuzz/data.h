// Input synthesis: sizes, layouts and values.
#pragma once

#include <optional>

#include "fuzz/random.h"
#include "ir/host_tensor.h"

namespace shapefuzz::fuzz {

/// How the elements of one input are drawn, in every call.
class Distribution {
 public:
  /// An integer input stays within `allowed`, if that is given.
  Distribution(Random& random, DType dtype, std::optional<Range> allowed);

  Number draw(Random& random) const;
  /// Of an integer or bool input: a range that holds every element.
  Range range() const { return range_; }

 private:
  enum class Style : uint8_t { whole, quarters, bell, positive, wide };

  DType dtype_;
  Range range_;
  Style style_ = Style::whole;
  double special_share_ = 0;  ///< Of NaN, infinities, zeros and extremes.
  double true_share_ = 0.5;
};

/// How one input is laid out, in every call.
class Arrangement {
 public:
  static Arrangement random(Random& random, int rank);

  Layout layout(const Shape& shape) const;
  bool is_contiguous() const;

 private:
  std::vector<int> order_;  ///< The axes from innermost to outermost. Empty for row-major.
  int64_t step_ = 1;        ///< Between the elements of the innermost axis.
  int64_t padding_ = 0;     ///< After each run of them.
  int64_t offset_ = 0;
};

/// A size's value in each call: first two different ones above 1, then the edges. With `distinct`, no value repeats,
/// and from five calls on both 0 and 1 are there.
std::vector<int64_t> size_sequence(Random& random, Range range, int calls, bool distinct);

}  // namespace shapefuzz::fuzz
