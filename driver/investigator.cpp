#include "driver/investigator.h"

#include "driver/activity.h"
#include "driver/shrink.h"
#include "ir/text/text.h"

namespace shapefuzz::driver {
namespace {

using corpus::Finding;

/// How often an unconfirmed finding is looked into again when it comes back.
constexpr int64_t max_confirmation_tries = 3;

}  // namespace

/// True if the finding is new and now this job's to file. Otherwise the failure is counted toward it.
bool Investigator::claim_finding(const std::string& id) {
  const std::scoped_lock lock(*mutex_);
  if (const auto claimed = claimed_.find(id); claimed != claimed_.end()) {
    ++claimed->second;
    return false;
  }
  const Finding* known = store_->find(id);
  if (known != nullptr && (known->status != Finding::Status::unconfirmed || known->count >= max_confirmation_tries)) {
    store_->count_again(id);
    settings_.on_finding(*known, false);
    return false;
  }
  claimed_[id] = 0;
  return true;
}

minimizer::Minimized Investigator::reduce(const Failure& failure, targets::Checker& checker) {
  const Spending spending(Activity::reducing);
  ++reducing_;
  minimizer::Minimized reduced = shrink(failure.test, failure.outcome, checker, campaign_effort(checker.target()),
                                        targets::Deadline::after(settings_.reduction_time, {}).time);
  --reducing_;
  return reduced;
}

void Investigator::investigate(const Failure& failure, targets::Checker& checker) {
  // An error identifies a crash at once. A wrong result is known only by what it reduces to.
  const std::string& target = checker.target().spec().name;
  const bool is_wrong = failure.outcome.mismatch.has_value();
  std::string id = corpus::id_of(target, failure.outcome.verdict, failure.outcome.signature);
  if (!is_wrong && !claim_finding(id)) return;
  const minimizer::Minimized reduced = reduce(failure, checker);
  id = describe(failure, reduced, target).id;
  if (is_wrong && !claim_finding(id)) return;

  std::unique_lock lock(*mutex_);
  const std::filesystem::path staged = store_->stage();
  lock.unlock();
  save_case(failure.test, staged / "original.sf");
  Finding finding = write_confirmed(failure, reduced, checker, staged, settings_.interrupt);
  lock.lock();
  finding.count += claimed_.extract(id).mapped();
  const Finding* known = store_->find(finding.id);
  if (known != nullptr && known->status != Finding::Status::unconfirmed)
    store_->count_again(finding.id, finding.count);
  else
    store_->add(finding, staged);
  settings_.on_finding(*store_->find(finding.id), finding.status != Finding::Status::unconfirmed);
}

std::vector<minimizer::Trigger> Investigator::triggers(std::string_view target) const {
  const std::scoped_lock lock(*mutex_);
  std::vector<minimizer::Trigger> all;
  for (const auto& [id, finding] : store_->findings())
    if (finding.target == target && finding.status == Finding::Status::confirmed)
      all.insert(all.end(), finding.triggers.begin(), finding.triggers.end());
  return all;
}

}  // namespace shapefuzz::driver
