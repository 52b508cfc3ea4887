// Checking many cases with one request, for a target whose compiles get cheaper that way.
#pragma once

#include "targets/transcript.h"

namespace shapefuzz::targets {

/// The cases of a batch share a patched process, so only a pass is taken on trust. Use one for each thread.
class Screen {
 public:
  Screen(const Target& target, std::stop_token stop)
      : target_(&target), command_(target.batch_worker()), worker_(target, std::move(stop)) {}

  /// False for a target that has no batches, and once its release has turned out to have none.
  bool is_available() const { return command_.has_value(); }

  /// For each case what the batch made of it, or nothing if it was left out or the run was interrupted first. A batch
  /// whose worker is lost goes on in halves, without the case that was running. Throws as `Checker::check` does.
  std::vector<std::optional<Outcome>> run(std::span<const Case> tests);

 private:
  struct Entry;

  std::optional<Entry> admit(const Case& test) const;
  void run_batch(std::vector<Entry*> batch);
  void follow(const std::vector<Entry*>& batch, const Request& request);

  const Target* target_;
  std::optional<Command> command_;
  WorkerSlot worker_;
  size_t served_ = 0;  ///< The cases that this worker has been sent.
};

}  // namespace shapefuzz::targets
