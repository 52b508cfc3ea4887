#include "fuzz/data.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shapefuzz::fuzz {
namespace {

Number special_value(Random& random, DType dtype) {
  const DTypeInfo& format = info(dtype);
  if (!is_float(dtype)) return random.pick({format.range.lo, format.range.hi, format.range.hi - 1, int64_t{0}});
  const double huge = std::ldexp(1.0, format.max_exponent);
  const double subnormal = std::ldexp(1.0, -1 - format.max_exponent);
  return random.pick<double>({NAN, INFINITY, -INFINITY, 0.0, -0.0, huge, -huge, subnormal});
}

int64_t ordinary_size(Random& random, Range range) {
  // Around the widths of vector registers, where main loops end and tails begin.
  const int64_t size = random.chance(0.3) ? random.pick({7, 8, 9, 15, 16, 17, 31, 32, 33}) : random.between(2, 6);
  return std::clamp(size, range.lo, range.hi);
}

}  // namespace

Distribution::Distribution(Random& random, DType dtype, std::optional<Range> allowed)
    : dtype_(dtype), range_(info(dtype).range) {
  if (dtype == DType::boolean) {
    true_share_ = random.pick({0.5, 0.5, 0.5, 0.2, 0.8});
  } else if (is_float(dtype)) {
    style_ = random.pick({Style::whole, Style::quarters, Style::bell, Style::bell, Style::positive, Style::wide});
    special_share_ = random.chance(0.06) ? 0.15 : 0;
  } else if (allowed) {
    range_ = *allowed;
  } else if (random.chance(0.06)) {
    special_share_ = 0.3;
  } else {
    const auto wanted = random.pick<Range>({{-4, 4}, {0, 3}, {0, 9}, {1, 5}, {-100, 200}});
    range_ = {std::max(wanted.lo, range_.lo), std::min(wanted.hi, range_.hi)};
  }
}

Number Distribution::draw(Random& random) const {
  if (dtype_ == DType::boolean) return random.chance(true_share_);
  if (special_share_ > 0 && random.chance(special_share_)) return special_value(random, dtype_);
  if (!is_float(dtype_)) return special_share_ > 0 ? random.between(0, 9) : random.between(range_.lo, range_.hi);
  // Few digits keep the text of a case short; they are still inexact in binary.
  const auto thousandths = [&](int64_t lo, int64_t hi) { return static_cast<double>(random.between(lo, hi)) / 1000; };
  switch (style_) {
    case Style::whole: return static_cast<double>(random.between(-4, 4));
    case Style::quarters: return static_cast<double>(random.between(-12, 12)) / 4;
    case Style::bell: {
      const int64_t first = random.between(-1500, 1500);
      return thousandths(first - 1500, first + 1500);
    }
    case Style::positive: return thousandths(50, 4000);
    case Style::wide: {
      const double mantissa = thousandths(-2000, 2000);
      return std::ldexp(mantissa, static_cast<int>(random.between(-6, 5)));
    }
  }
  return 0.0;
}

Arrangement Arrangement::random(Random& random, int rank) {
  Arrangement arrangement;
  if (random.chance(0.04)) arrangement.offset_ = random.between(1, 5);
  if (rank == 0 || !random.chance(0.18)) return arrangement;
  arrangement.order_.resize(rank);
  std::iota(arrangement.order_.rbegin(), arrangement.order_.rend(), 0);
  if (rank > 1 && random.chance(0.7))
    random.shuffle(arrangement.order_);
  else if (random.chance(0.5))
    arrangement.step_ = 2;
  else
    arrangement.padding_ = random.between(1, 3);
  return arrangement;
}

bool Arrangement::is_contiguous() const { return order_.empty(); }

Layout Arrangement::layout(const Shape& shape) const {
  Layout layout = Layout::row_major(shape);
  layout.offset = layout.count() > 0 ? offset_ : 0;
  int64_t stride = step_;
  for (const int axis : order_) {
    layout.strides[axis] = stride;
    stride = (stride * std::max<int64_t>(shape[axis], 1)) + (axis == order_.front() ? padding_ : 0);
  }
  return layout;
}

std::vector<int64_t> size_sequence(Random& random, Range range, int calls, bool distinct) {
  constexpr int general_calls = 2;
  constexpr int calls_for_both_edges = 5;
  std::vector<int64_t> sizes;
  for (int call = 0; call < calls; ++call) {
    int64_t size = ordinary_size(random, range);
    while (distinct && std::ranges::count(sizes, size) != 0) ++size;
    const bool edge = !distinct && random.chance(call < general_calls ? 0.02 : 0.12);
    sizes.push_back(edge ? random.between(range.lo, 1) : size);
  }
  if (!distinct) return sizes;
  if (calls >= calls_for_both_edges) {
    std::span later(sizes.begin() + general_calls, sizes.end());
    later[0] = 0;
    later[1] = 1;
    random.shuffle(later);
  } else if (random.chance(0.4)) {
    sizes.back() = random.between(0, 1);
  }
  if (random.chance(0.1)) random.shuffle(sizes);  // Now and then an edge comes first.
  return sizes;
}

}  // namespace shapefuzz::fuzz
