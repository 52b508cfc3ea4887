#pragma once

#include <cstdint>
#include <limits>

namespace shapefuzz {

/// The integers from `lo` to `hi`, both included. In size expressions the extremes of int64 stand for "unbounded".
struct Range {
  int64_t lo = std::numeric_limits<int64_t>::min();
  int64_t hi = std::numeric_limits<int64_t>::max();

  static constexpr Range at_least(int64_t lo) { return {.lo = lo}; }

  constexpr bool contains(int64_t value) const { return lo <= value && value <= hi; }
  constexpr bool contains(Range other) const { return lo <= other.lo && other.hi <= hi; }
  constexpr bool is_point() const { return lo == hi; }
  bool operator==(const Range&) const = default;
};

}  // namespace shapefuzz
