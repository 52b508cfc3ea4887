#include "driver/schedule.h"

#include <algorithm>

namespace shapefuzz::driver {

Schedule::Round Schedule::round() const {
  Round round{0, unit_};
  while (next() >= round.first + round.size) {
    round.first += round.size;
    round.size = std::max<uint64_t>(round.first / 2 / unit_, 1) * unit_;
  }
  round.size = std::min(round.size, std::max(limit_, round.first) - round.first);
  return round;
}

std::vector<uint64_t> Schedule::claim(size_t count) {
  const Round current = round();
  std::set<uint64_t>& unfinished = progress_->unfinished;
  std::vector<uint64_t> claimed;
  if (!unfinished.empty() && *unfinished.begin() < current.first) return claimed;
  while (claimed.size() < count && next() < current.first + current.size) {
    const uint64_t index = claimed.emplace_back(next());
    if (redo_.erase(index) == 0) ++progress_->next_index;
    unfinished.insert(index);
  }
  return claimed;
}

}  // namespace shapefuzz::driver
