// Which cases of a campaign may run now.
#pragma once

#include "corpus/store.h"

namespace shapefuzz::driver {

/// Cases come in rounds, each half as long as all before it together. A round starts only when those before it are
/// finished, so what has been learned by then is the same at any job count. Not thread-safe.
class Schedule {
 public:
  /// Keeps `progress.next_index` and `progress.unfinished`. No round is shorter than `unit`.
  Schedule(corpus::Progress& progress, uint64_t unit, uint64_t limit)
      : progress_(&progress), redo_(progress.unfinished), unit_(unit), limit_(limit) {}

  /// Up to `count` cases of one round. None if all are handed out, or if the next round must wait for other jobs.
  std::vector<uint64_t> claim(size_t count);
  void finish(uint64_t index) { progress_->unfinished.erase(index); }
  bool is_exhausted() const { return next() >= limit_; }

  struct Round {
    uint64_t first = 0;
    uint64_t size = 0;  ///< As far as the limit lets it go.
  };
  /// The round that `claim` would draw from.
  Round round() const;

 private:
  uint64_t next() const { return redo_.empty() ? progress_->next_index : *redo_.begin(); }

  corpus::Progress* progress_;
  std::set<uint64_t> redo_;  ///< What an earlier run left unfinished.
  uint64_t unit_;
  uint64_t limit_;
};

}  // namespace shapefuzz::driver
