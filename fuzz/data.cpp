#include "fuzz/data.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace shapefuzz::fuzz {
namespace {

Number special_value(Random& random, DType dtype) {
  const DTypeInfo& format = info(dtype);
  if (!is_float(dtype)) {
    const auto [lo, hi] = format.range;
    // The first integers that f32 and f64 cannot hold, and that i32 cannot.
    const int64_t inexact = random.pick({(int64_t{1} << 24) + 1, (int64_t{1} << 53) + 1, int64_t{1} << 31});
    return random.pick({lo, lo + 1, hi, hi - 1, (hi / 2) + 1, std::min(inexact, hi), std::max<int64_t>(lo, -1)});
  }
  const double huge = std::ldexp(1.0, format.max_exponent);
  const double subnormal = std::ldexp(1.0, -1 - format.max_exponent);
  return random.pick<double>({NAN, NAN, INFINITY, -INFINITY, 0.0, -0.0, huge, -huge, subnormal, 100.0, -100.0});
}

}  // namespace

Distribution::Distribution(Random& random, DType dtype, std::optional<Range> allowed, bool special)
    : dtype_(dtype), range_(info(dtype).range) {
  if (dtype == DType::boolean) {
    true_share_ = random.pick({0.5, 0.5, 0.5, 0.2, 0.8});
  } else if (is_float(dtype)) {
    grid_ = random.pick<Grid>({
        {{-4, 4}, 1},     // Exact, with many ties.
        {{-12, 12}, 4},   // Exact, with halves to round.
        {{-30, 30}, 10},  // Inexact, but often equal to a literal or a multiple of another element.
        {{-1500, 1500}, 1000, true},
        {{-1500, 1500}, 1000, true},
        {{50, 4000}, 1000},
        {{-15, 15}, 1000, false, true},
    });
    special_share_ = special ? 0.15 : 0;
  } else if (allowed) {
    range_ = *allowed;
  } else if (special) {
    special_share_ = 0.3;
  } else {
    const auto wanted = random.pick<Range>({{-4, 4}, {0, 3}, {0, 9}, {1, 5}, {-100, 200}, {-128, 255}});
    range_ = {std::max(wanted.lo, range_.lo), std::min(wanted.hi, range_.hi)};
  }
}

double Distribution::real(Random& random) const {
  const auto [lo, hi] = grid_.multiples;
  const int64_t first = random.between(lo, hi);
  const int64_t multiple = grid_.bell ? first + random.between(lo, hi) : first;
  return static_cast<double>(grid_.scaled ? multiple * (1 << random.below(13)) : multiple) / grid_.parts;
}

HostTensor Distribution::draw(Random& random, Layout layout, bool may_be_special) const {
  const HostTensor tensor = HostTensor::zeros(dtype_, std::move(layout));
  if (dtype_ == DType::f32 && special_share_ == 0) {  // Most data, so it goes without a conversion for each element.
    std::byte* bytes = tensor.storage->data();
    tensor.layout.for_each_position([&](int64_t position) {
      const auto element = static_cast<float>(real(random));
      std::memcpy(bytes + (position * sizeof(float)), &element, sizeof(float));
    });
    return tensor;
  }
  const Range ordinary = special_share_ > 0 ? Range{0, 9} : range_;
  const double special_share = may_be_special ? special_share_ : 0;
  tensor.layout.for_each_position([&](int64_t position) {
    if (special_share > 0 && random.chance(special_share))
      tensor.store(position, special_value(random, dtype_));
    else if (is_float(dtype_))
      tensor.store(position, real(random));
    else if (dtype_ == DType::boolean)
      tensor.store(position, random.chance(true_share_));
    else
      tensor.store(position, random.between(ordinary.lo, ordinary.hi));
  });
  return tensor;
}

Arrangement Arrangement::random(Random& random, int rank, bool strided) {
  Arrangement arrangement;
  if (random.chance(strided ? 0.2 : 0.04)) arrangement.offset_ = random.between(1, 5);
  if (rank == 0 || !strided) return arrangement;
  std::vector<int>& order = arrangement.order_;
  order.resize(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (rank > 1 && random.chance(0.75)) {
    // Channels last, which of a matrix is the transpose.
    std::rotate(order.begin(), order.end() - (rank > 2 ? 2 : 1), order.end() - (rank > 2 ? 1 : 0));
    if (rank > 2 && random.chance(0.5)) random.shuffle(order);
    if (random.chance(0.85)) return arrangement;
  }
  switch (random.below(5)) {
    case 0: arrangement.repeated_ = random.below(rank); break;
    case 1:
    case 2: arrangement.step_ = 2; break;
    default: arrangement.padding_ = random.between(1, 3);
  }
  return arrangement;
}

Layout Arrangement::layout(const Shape& shape) const {
  Layout layout = Layout::row_major(shape);
  layout.offset = offset_ > 0 && layout.count() > 0 ? offset_ : 0;
  int64_t stride = step_;
  for (const int axis : order_) {
    layout.strides[axis] = axis == repeated_ ? 0 : stride;
    if (axis != repeated_)
      stride = (stride * std::max<int64_t>(shape[axis], 1)) + (axis == order_.front() ? padding_ : 0);
  }
  return layout;
}

Alias Alias::random(Random& random, ValueId host, const Dims& dims) {
  using enum Part;
  const Part part = random.pick({whole, transposed, all_but_first, all_but_first, all_but_last, last_row});
  const bool fits =
      dims.size() >= (part == transposed ? 2 : 1) && dims[0] != 1 && (part != last_row || dims[0].range().lo > 0);
  return {host, fits ? part : whole};
}

Dims Alias::dims(Dims of_host) const {
  switch (part) {
    case Part::whole: break;
    case Part::transposed: std::swap(of_host[0], of_host[1]); break;
    case Part::all_but_first:
    case Part::all_but_last: of_host[0] = max(of_host[0] - 1, 0); break;
    case Part::last_row: of_host.erase(of_host.begin());
  }
  return of_host;
}

Layout Alias::layout(Layout of_host) const {
  auto& [shape, strides, offset] = of_host;
  const int64_t skipped = part == Part::last_row ? shape[0] - 1 : static_cast<int64_t>(part == Part::all_but_first);
  const int64_t start = skipped > 0 ? offset + (skipped * strides[0]) : offset;
  shape = evaluate(dims({shape.begin(), shape.end()}), {});
  if (part == Part::transposed) std::swap(strides[0], strides[1]);
  if (part == Part::last_row) strides.erase(strides.begin());
  if (of_host.count() > 0) offset = start;
  return of_host;
}

std::optional<Range> values_seen(const Case& test, size_t input) {
  std::optional<Range> seen;
  for (const Call& call : test.calls) {
    const auto* tensor = std::get_if<HostTensor>(&call[input]);
    if (tensor == nullptr || is_float(tensor->dtype)) return std::nullopt;
    tensor->layout.for_each_position([&](int64_t position) {
      const int64_t value = tensor->load(position).integer();
      seen = seen ? Range{std::min(seen->lo, value), std::max(seen->hi, value)} : Range{value, value};
    });
  }
  return seen;
}

bool may_overlap(const Layout& layout) {
  std::vector<int> axes(layout.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](int axis) { return layout.strides[axis]; });
  int64_t reach = 0;
  for (const int axis : axes) {
    if (layout.shape[axis] < 2) continue;
    if (layout.strides[axis] <= reach) return true;
    reach += (layout.shape[axis] - 1) * layout.strides[axis];
  }
  return false;
}

}  // namespace shapefuzz::fuzz
