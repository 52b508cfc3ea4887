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
    targets::Seconds reduction_time;  ///< For one failure. Its explanation gets as much again.
    std::stop_token interrupt;        ///< Ends confirmations too, unlike the token of a job's checker.
    /// Called with the mutex held, whenever a failure is filed or counted toward a finding.
    std::function<void(const corpus::Finding&, bool newly_confirmed)> on_finding;
  };

  /// `mutex` guards `store`, and is not held by whoever calls a function of this class.
  Investigator(corpus::Store& store, std::mutex& mutex, Settings settings)
      : store_(&store), mutex_(&mutex), settings_(std::move(settings)) {}

  /// `checker` is the calling job's. Once its token has stopped, a failure that is being reduced is filed as far as it
  /// got; before that, this throws targets::Interrupted.
  void investigate(Failure failure, targets::Checker& checker);

  /// How many jobs are at it.
  int reducing() const { return reducing_; }

 private:
  /// A finding that a job is filing. Failures that come up meanwhile are counted toward it.
  struct Claim {
    corpus::Finding finding;
    std::filesystem::path staged;
  };

  /// Counts the known bugs in `failure`, and cuts them from it. True if it still fails.
  bool set_aside_known(Failure& failure, targets::Checker& checker, std::set<std::string>& counted);

  // The mutex is held for these.
  std::vector<corpus::Finding> known(std::string_view target) const;
  /// One case counts once toward each finding.
  void count(const std::string& id, std::set<std::string>& counted);
  /// Keeps another form of a known bug, by which it is recognized from now on.
  void add_form(const std::string& id, const corpus::Finding& fresh, const Case& reduced);
  /// Gives the folder for its files. `replaced` is the finding whose place it is to take, if any.
  const std::filesystem::path& claim(corpus::Finding fresh, const corpus::Finding* replaced);
  void file(corpus::Finding written, const Claim& claim);

  corpus::Store* store_;
  std::mutex* mutex_;
  Settings settings_;
  std::atomic<int> reducing_ = 0;
  std::map<std::string, Claim> claims_;
};

}  // namespace shapefuzz::driver
