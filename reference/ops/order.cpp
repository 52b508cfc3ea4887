// Sorting sets: which values and which indices can end up at each place.
#include <algorithm>
#include <numeric>
#include <set>

#include "reference/ops/families.h"
#include "reference/ops/rows.h"

namespace shapefuzz::reference {
namespace {

constexpr int64_t nan_key = INT64_MAX;

/// Maps a row's elements to ranges of integers that are to be sorted upwards, and back.
class Keys {
 public:
  explicit Keys(const Evaluation& op) : real_(is_float(op.dtype(0))), descending_(op.flag(2)) {}

  std::vector<Range> of(Row row) const {
    std::vector<Range> keys;
    for (const Element& element : row) keys.push_back(directed(real_ ? of(element.real()) : element.integer()));
    return keys;
  }

  Element element(Range key) const {
    key = directed(key);
    if (!real_) return key;
    if (key.hi == nan_key) return key.lo == nan_key ? Interval::nan() : Interval::anything();
    // The zeros tie, so either may be here.
    return Interval{key.lo == 0 ? -0.0 : real(key.lo), real(key.hi)};
  }

 private:
  /// NaN is the largest.
  static int64_t key(double x) {
    return std::isnan(x) ? nan_key : std::bit_cast<int64_t>(std::abs(x)) * (x < 0 ? -1 : 1);
  }
  static double real(int64_t key) { return std::bit_cast<double>(std::abs(key)) * (key < 0 ? -1 : 1); }
  static Range of(Interval x) { return {key(x.lo), x.is_anything() ? nan_key : key(x.hi)}; }
  Range directed(Range key) const { return descending_ ? Range{~key.hi, ~key.lo} : key; }

  bool real_;
  bool descending_;
};

/// An end of a key, with the index that breaks ties in a stable sort.
using End = std::pair<int64_t, int64_t>;

std::vector<End> sorted_ends(const std::vector<Range>& keys, int64_t Range::* end, bool stable) {
  std::vector<End> ends;
  for (int64_t i = 0; i < std::ssize(keys); ++i) ends.emplace_back(keys[i].*end, stable ? i : 0);
  std::ranges::sort(ends);
  return ends;
}

/// The nth value lies between the nth of the lower ends and the nth of the upper ones.
void sort_values(Row row, const Keys& order) {
  const std::vector<Range> keys = order.of(row);
  const std::vector<End> lows = sorted_ends(keys, &Range::lo, false);
  const std::vector<End> highs = sorted_ends(keys, &Range::hi, false);
  for (size_t i = 0; i < row.size(); ++i) row[i] = order.element({lows[i].first, highs[i].first});
}

/// For each element, the places that those surely before it and those surely after it leave free.
std::vector<Range> possible_places(const std::vector<Range>& keys, bool stable) {
  const std::vector<End> lows = sorted_ends(keys, &Range::lo, stable);
  const std::vector<End> highs = sorted_ends(keys, &Range::hi, stable);
  std::vector<Range> places;
  for (int64_t i = 0; i < std::ssize(keys); ++i) {
    const int64_t tie = stable ? i : 0;
    places.push_back({std::ranges::lower_bound(highs, End{keys[i].lo, tie}) - highs.begin(),
                      std::ranges::upper_bound(lows, End{keys[i].hi, tie}) - lows.begin() - 1});
  }
  return places;
}

void sort_indices(Row row, const Keys& order, bool stable) {
  const std::vector<Range> places = possible_places(order.of(row), stable);
  std::vector<std::vector<int64_t>> arrivals(row.size());
  for (int64_t i = 0; i < std::ssize(row); ++i) arrivals[places[i].lo].push_back(i);
  std::set<int64_t> candidates;
  for (int64_t place = 0; place < std::ssize(row); ++place) {
    candidates.insert(arrivals[place].begin(), arrivals[place].end());
    while (places[*candidates.begin()].hi < place) candidates.erase(candidates.begin());
    while (places[*candidates.rbegin()].hi < place) candidates.erase(*candidates.rbegin());
    row[place] = Range{*candidates.begin(), *candidates.rbegin()};
  }
}

void sort(Evaluation& op) {
  const Keys order(op);
  op.result(Rows(op).transform([&](Row row) { sort_values(row, order); }));
  op.result(Rows(op).transform([&](Row row) { sort_indices(row, order, op.flag(3)); }));
}

/// Unless it is `sorted`, any of the chosen elements may be at any place.
void topk(Evaluation& op) {
  op.expand();
  if (op.flag(4)) return;
  for (const Tensor& result : op.results()) {
    result.assign(Rows(result, op.reduced_axes(2)).transform([&](Row row) {
      if (row.empty()) return;
      const auto join = [&](Element a, Element b) { return hull(result.dtype, a, b); };
      std::ranges::fill(row, std::accumulate(row.begin(), row.end(), row.front(), join));
    }));
  }
}

}  // namespace

void add_order(Evaluators& table) {
  table.add("sort", sort);
  table.add("topk", topk);
}

}  // namespace shapefuzz::reference
