// What a campaign does with a failure: tell whether it is known, and if not reduce, explain, confirm and file it.
#pragma once

#include <atomic>
#include <mutex>

#include "corpus/store.h"
#include "driver/dossier.h"

namespace shapefuzz::driver {

/// One for all the jobs of a campaign.
class Investigator {
 public:
  struct Settings {
    targets::Seconds reduction_time;  ///< For one failure.
    std::stop_token interrupt;        ///< Ends confirmations too, unlike the token of a job's checker.
    /// Called with the mutex held, whenever a failure is filed or counted toward a finding.
    std::function<void(const corpus::Finding&, bool newly_confirmed)> on_finding;
  };

  /// `mutex` guards `store`, and is not held by whoever calls a function of this class.
  Investigator(corpus::Store& store, std::mutex& mutex, Settings settings)
      : store_(&store), mutex_(&mutex), settings_(std::move(settings)) {}

  /// `checker` is the calling job's. Once its token has stopped, the failure is filed as far as it got.
  void investigate(const Failure& failure, targets::Checker& checker);

  /// Of the confirmed findings on `target`, earlier campaigns' included: what a generator can steer away from.
  std::vector<minimizer::Trigger> triggers(std::string_view target) const;
  /// How many jobs are at it.
  int reducing() const { return reducing_; }

 private:
  bool claim_finding(const std::string& id);
  minimizer::Minimized reduce(const Failure& failure, targets::Checker& checker);

  corpus::Store* store_;
  std::mutex* mutex_;
  Settings settings_;
  std::atomic<int> reducing_ = 0;
  std::map<std::string, int64_t> claimed_;  ///< Findings that a job is filing, and how often each came up meanwhile.
};

}  // namespace shapefuzz::driver
