#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "minimizer/fingerprint.h"
#include "minimizer/minimize.h"

namespace shapefuzz::minimizer {

/// Oracles on threads of their own, which work on answers that the search may come to want.
class Helpers {
 public:
  explicit Helpers(const Settings& settings);

  /// How many are warm and have nothing to do.
  size_t idle() const;
  /// Does nothing for a case that they have been given before.
  void offer(Fingerprint print, const Case& test);
  /// Waits for the answer, or gives nothing if the case was never offered. Throws what the oracle threw.
  std::optional<targets::Outcome> take(Fingerprint print);

 private:
  using Task = std::packaged_task<targets::Outcome(const Oracle&)>;

  void serve(const Oracle& oracle, const std::stop_token& stop);

  std::map<Fingerprint, std::future<targets::Outcome>> answers_;
  mutable std::mutex mutex_;
  std::condition_variable_any offered_;
  std::deque<Task> tasks_;  ///< Never more than `waiting_`.
  size_t waiting_ = 0;
  std::vector<std::jthread> threads_;
  std::optional<std::stop_callback<std::function<void()>>> forward_stop_;
};

}  // namespace shapefuzz::minimizer
