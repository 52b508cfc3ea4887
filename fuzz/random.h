#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <utility>

namespace shapefuzz::fuzz {

/// SplitMix64 with distributions of our own, since the standard library's differ between implementations and a seed
/// must mean the same case everywhere.
class Random {
 public:
  Random(uint64_t seed, uint64_t stream) : state_(seed) { state_ = next() ^ (stream * 0xd1342543de82ef95); }

  uint64_t next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  /// Both ends included.
  int64_t between(int64_t lo, int64_t hi) {
    return lo + static_cast<int64_t>(scaled_to(static_cast<uint64_t>(hi - lo) + 1));
  }
  int below(size_t count) { return static_cast<int>(scaled_to(count)); }
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return uniform() < probability; }

  template <class Items>
  auto pick(const Items& items) {
    return std::begin(items)[below(std::size(items))];
  }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }

  /// An item, with a probability in proportion to `weight(item)`.
  template <class Items, class Weight>
  auto pick(const Items& items, Weight weight) {
    double rest = 0;
    for (const auto& item : items) rest += weight(item);
    rest *= uniform();
    for (const auto& item : items) {
      rest -= weight(item);
      if (rest < 0) return item;
    }
    return *std::begin(items);
  }

  template <class Items>
  void shuffle(Items& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  /// By a multiplication, which is several times faster than a remainder.
  uint64_t scaled_to(uint64_t count) { return static_cast<uint64_t>((static_cast<__uint128_t>(next()) * count) >> 64); }

  uint64_t state_;
};

}  // namespace shapefuzz::fuzz
