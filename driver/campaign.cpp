#include "driver/campaign.h"

#include <fmt/core.h>

#include <mutex>

#include "driver/investigator.h"
#include "driver/jobs.h"

namespace shapefuzz::driver {
namespace {

using corpus::Finding;
using targets::Clock;
using targets::Outcome;
using targets::Seconds;

constexpr std::chrono::seconds checkpoint_interval(5);
/// A reduction gets a tenth of the run's time, within these, so that one stubborn failure cannot take over.
constexpr Seconds min_reduction_time(60);
constexpr Seconds max_reduction_time(180);

class Campaign {
 public:
  Campaign(const CampaignSettings& settings, corpus::Checkpoint checkpoint, const CampaignListener& listener,
           std::stop_token interrupt)
      : settings_(&settings),
        listener_(&listener),
        interrupt_(std::move(interrupt)),
        target_(targets::Target::create(settings.target)),
        generator_(settings.generator),
        store_(settings.corpus),
        checkpoint_(std::move(checkpoint)),
        earlier_(checkpoint_.progress),
        redo_(earlier_.unfinished),
        investigator_(
            store_, mutex_,
            {std::clamp(settings.budget.time.value_or(Seconds::max()) / 10, min_reduction_time, max_reduction_time),
             interrupt_, std::bind_front(&Campaign::announce, this)}) {
    generator_.appetite = target_->appetite();
  }

  CampaignResult run() {
    const std::stop_callback forward(interrupt_, [&] { over_.request_stop(); });
    run_jobs(settings_->jobs, over_, [&] { work(); }, [&] { tick(); });
    update_times();
    store_.save(checkpoint_);
    CampaignResult result{progress(), {}};
    for (const std::string& id : progress().findings)
      if (const Finding* finding = store_.find(id)) result.findings.push_back({*finding, store_.folder_of(*finding)});
    return result;
  }

 private:
  corpus::Progress& progress() { return checkpoint_.progress; }

  void update_times() {
    progress().seconds = earlier_.seconds + Seconds(Clock::now() - start_).count();
    progress().cpu_seconds = earlier_.cpu_seconds + (targets::cpu_time() - start_cpu_).count();
  }

  void tick() {
    const std::scoped_lock lock(mutex_);
    update_times();
    const Budget& budget = settings_->budget;
    if ((budget.time && progress().seconds - earlier_.seconds >= budget.time->count()) ||
        (budget.cpu_time && progress().cpu_seconds - earlier_.cpu_seconds >= budget.cpu_time->count()))
      over_.request_stop();
    if (Clock::now() - last_save_ >= checkpoint_interval) {
      store_.save(checkpoint_);
      last_save_ = Clock::now();
    }
    listener_->on_tick(progress(), investigator_.reducing());
  }

  std::optional<uint64_t> claim_case() {
    const std::scoped_lock lock(mutex_);
    const uint64_t index = redo_.empty() ? progress().next_index : *redo_.begin();
    if (over_.stop_requested() || index >= settings_->budget.cases.value_or(UINT64_MAX)) return std::nullopt;
    if (redo_.erase(index) == 0) ++progress().next_index;
    progress().unfinished.insert(index);
    return index;
  }

  void work() {
    targets::Checker checker(*target_, over_.get_token());
    try {
      while (const std::optional<uint64_t> index = claim_case()) {
        const Case test = fuzz::generate(generator_, settings_->seed, *index);
        const Outcome outcome = checker.check(test);
        if (outcome.failed())
          investigator_.investigate({target_->configured(test), outcome,
                                     fmt::format("seed {}, case {}", settings_->seed, *index), checker.predecessors()},
                                    checker);
        if (outcome.failed() && interrupt_.stop_requested()) return;  // A resumed run finishes the job.
        record(*index, outcome);
      }
    } catch (const targets::Interrupted&) {  // NOLINT(bugprone-empty-catch): the case stays unfinished
    }
  }

  void record(uint64_t index, const Outcome& outcome) {
    const std::scoped_lock lock(mutex_);
    progress().unfinished.erase(index);
    ++progress().cases;
    progress().calls += outcome.calls_judged;
    ++progress().verdicts.at(static_cast<size_t>(outcome.verdict));
    progress().coverage += outcome.coverage;
  }

  void announce(const Finding& finding, bool newly_confirmed) {
    if (progress().findings.insert(finding.id).second || newly_confirmed)
      listener_->on_finding({finding, store_.folder_of(finding)});
  }

  const CampaignSettings* settings_;
  const CampaignListener* listener_;
  std::stop_token interrupt_;
  std::stop_source over_;  ///< The budget is spent, or the run was interrupted.
  Clock::time_point start_ = Clock::now();
  Seconds start_cpu_ = targets::cpu_time();
  std::unique_ptr<targets::Target> target_;
  fuzz::GeneratorSettings generator_;

  std::mutex mutex_;  ///< Guards what follows.
  corpus::Store store_;
  corpus::Checkpoint checkpoint_;
  corpus::Progress earlier_;
  std::set<uint64_t> redo_;
  Investigator investigator_;
  Clock::time_point last_save_{};
};

}  // namespace

CampaignResult run_campaign(const CampaignSettings& settings, corpus::Checkpoint checkpoint,
                            const CampaignListener& listener, const std::stop_token& interrupt) {
  return Campaign(settings, std::move(checkpoint), listener, interrupt).run();
}

}  // namespace shapefuzz::driver
