#include "driver/investigator.h"

#include <fmt/core.h>

#include <algorithm>

#include "corpus/grouping.h"
#include "driver/activity.h"
#include "driver/explanation.h"
#include "driver/recognition.h"
#include "driver/shrink.h"
#include "ir/text/text.h"
#include "minimizer/explain/origin.h"

namespace shapefuzz::driver {
namespace {

using corpus::Finding;
using minimizer::Minimized;
using Status = Finding::Status;

/// How often an unconfirmed finding is looked into again when it comes back.
constexpr int64_t max_confirmation_tries = 3;
/// How often a failure gets to come back in its own worker, before it is taken to hang on earlier cases.
constexpr int max_recurrence_tries = 2;
constexpr int max_bugs_in_a_case = 4;
constexpr size_t max_triggers = 64;

std::string form_file(size_t trigger) { return fmt::format("form{:02}.sf", trigger); }

bool is_settled(const Finding& finding) {
  return finding.status != Status::unconfirmed || finding.count >= max_confirmation_tries;
}

/// Whether `fresh` would stand for their root cause better.
bool improves_on(const Finding& fresh, const Finding& known) {
  return !is_settled(known) ||
         (known.status == Status::confirmed && fresh.fully_reduced && (fresh.ops < known.ops || !known.fully_reduced));
}

minimizer::Oracle oracle_of(targets::Checker& checker) {
  return [&checker](const Case& test) { return checker.check(test); };
}

/// The failure as far as `effort` reduces it, or else the earlier fault of which it is a symptom.
Minimized reduce_to_origin(const Minimized& start, targets::Checker& checker, const minimizer::Settings& effort,
                           targets::Clock::time_point deadline) {
  Minimized reduced = shrink(start.test, start.outcome, checker, effort, deadline);
  reduced.queries += start.queries;
  try {
    if (std::optional<Minimized> earlier = minimizer::earlier_fault(reduced, oracle_of(checker))) {
      earlier->queries = reduced.queries;
      return reduce_to_origin(*earlier, checker, effort, deadline);
    }
  } catch (const targets::Interrupted&) {
    reduced.finished = false;
  }
  return reduced;
}

/// Whether `fresh` is `known` with another op in one place, and experiment bears that out.
bool is_sibling(const Finding& fresh, const Finding& known, minimizer::Lab& lab) {
  return std::ranges::any_of(corpus::swaps_toward(fresh, known), [&](const corpus::Swap& swap) {
    return minimizer::fails_with_other_op(lab, swap.op, swap.other);
  });
}

/// A rough reduction leaves much that the failure does not need. What the first form does without, another can too.
minimizer::Trigger generalized(minimizer::Trigger form, const minimizer::Trigger& first) {
  std::erase_if(form.traits, [&](minimizer::Trait trait) { return !first.traits.contains(trait); });
  std::erase_if(form.options, [&](const auto& option) { return !first.options.contains(option.first); });
  if (first.dtypes.empty()) form.dtypes.clear();
  return form;
}

}  // namespace

std::vector<Finding> Investigator::known(std::string_view target) const {
  std::vector<Finding> all;
  for (const auto& [id, claim] : claims_) all.push_back(claim.finding);
  for (const auto& [id, finding] : store_->findings())
    if (finding.target == target && !claims_.contains(id)) all.push_back(finding);
  return all;
}

void Investigator::count(const std::string& id, std::set<std::string>& counted) {
  if (!counted.insert(id).second) return;
  if (const auto claim = claims_.find(id); claim != claims_.end()) {
    ++claim->second.finding.count;
    return;
  }
  ++store_->amend(id).count;
  settings_.on_finding(*store_->find(id), false);
}

void Investigator::add_form(const std::string& id, const Finding& fresh, const Case& reduced) {
  const auto claim = claims_.find(id);
  Finding& finding = claim == claims_.end() ? store_->amend(id) : claim->second.finding;
  const minimizer::Trigger form = generalized(fresh.triggers.at(0), finding.triggers.at(0));
  if (!fresh.fully_reduced || finding.triggers.size() >= max_triggers || std::ranges::count(finding.triggers, form) > 0)
    return;
  const std::filesystem::path folder = claim == claims_.end() ? store_->folder_of(finding) : claim->second.staged;
  save_case(reduced, folder / form_file(finding.triggers.size()));
  finding.triggers.push_back(form);
}

bool Investigator::set_aside_known(Failure& failure, targets::Checker& checker, std::set<std::string>& counted) {
  const minimizer::Oracle oracle = oracle_of(checker);
  for (int round = 0; round < max_bugs_in_a_case; ++round) {
    std::unique_lock lock(*mutex_);
    std::vector<Finding> findings = known(checker.target().spec().name);
    std::erase_if(findings,
                  [&](const Finding& finding) { return !claims_.contains(finding.id) && !is_settled(finding); });
    lock.unlock();
    std::optional<Recognition> recognized = recognize(failure.test, failure.outcome, findings, oracle);
    if (!recognized) return true;
    lock.lock();
    count(recognized->id, counted);
    lock.unlock();
    if (!recognized->rest) return false;
    failure.test = std::move(*recognized->rest);
    failure.outcome = oracle(failure.test);
    if (!failure.outcome.failed()) return false;
    failure.predecessors = checker.predecessors();
    failure.origin += ", without the ops of " + recognized->id;
  }
  return false;
}

Investigator::Suspicion Investigator::examine(const Failure& failure, targets::Checker& checker) {
  const std::string& target = checker.target().spec().name;
  const auto deadline = [&] { return targets::Deadline::after(settings_.reduction_time, {}).time; };
  const Minimized whole{.test = failure.test, .outcome = failure.outcome, .finished = false};
  minimizer::Settings effort = campaign_effort(checker.target());
  for (int tries = 1; !checker.check(failure.test).fails_like(failure.outcome); ++tries) {
    if (tries == max_recurrence_tries) return {whole, describe(failure, whole, target)};
    effort.flaky = true;
  }

  Suspicion suspicion{reduce_to_origin(whole, checker, effort, deadline())};
  Minimized& reduced = suspicion.reduced;
  const auto restate = [&](const minimizer::Blame& blame) {
    reduced.test = checker.target().configured(reduced.test);
    suspicion.finding = describe(failure, reduced, target, blame);
  };
  const auto find_blame = [&] {
    const Spending spending(Activity::explaining);
    minimizer::Lab lab = lab_for(reduced, checker, deadline());
    restate(minimizer::find_blame(lab, target));
  };
  restate({});
  try {
    find_blame();
    std::unique_lock lock(*mutex_);
    const std::vector<Finding> findings = known(target);
    lock.unlock();
    minimizer::Lab lab = lab_for(reduced, checker, deadline());
    const Finding rough = suspicion.finding;
    auto same = std::ranges::find_if(findings, std::bind_front(corpus::same_cause, rough));
    if (same == findings.end())
      same = std::ranges::find_if(findings, [&](const Finding& other) { return is_sibling(rough, other, lab); });
    if (same != findings.end()) suspicion.known_as = same->id;
    if (!effort.polish_queries || (same != findings.end() && !improves_on(rough, *same))) return suspicion;

    // This case will stand for its root cause, so it is worth the whole search.
    effort.polish_queries.reset();
    reduced = shrink(reduced.test, reduced.outcome, checker, effort, deadline());
    reduced.queries += rough.queries;
    restate(rough.blame);
    if (suspicion.finding.triggers[0].ops != rough.triggers[0].ops) find_blame();
  } catch (const targets::Interrupted&) {  // NOLINT(bugprone-empty-catch): it is grouped by what is known of it
  }
  return suspicion;
}

void Investigator::investigate(Failure failure, targets::Checker& checker) {
  const Spending spending(Activity::reducing);
  std::set<std::string> counted;
  if (!set_aside_known(failure, checker, counted)) return;
  ++reducing_;
  auto [reduced, fresh, known_as] = examine(failure, checker);
  --reducing_;

  std::unique_lock lock(*mutex_);
  const std::vector<Finding> findings = known(fresh.target);
  const auto same = std::ranges::find_if(findings, [&](const Finding& finding) {
    return finding.id == fresh.id || finding.id == known_as || corpus::same_cause(fresh, finding);
  });
  if (same != findings.end()) {
    if (claims_.contains(same->id) || !improves_on(fresh, *same)) {
      add_form(same->id, fresh, reduced.test);
      count(same->id, counted);
      return;
    }
    fresh.id = same->id;
    // The forms keep their numbers, and the case that is replaced becomes one of them.
    const minimizer::Trigger first = std::exchange(fresh.triggers, same->triggers).at(0);
    if (same->fully_reduced && first != fresh.triggers.at(0)) fresh.triggers.push_back(fresh.triggers[0]);
    fresh.triggers[0] = first;
    fresh.count = counted.contains(same->id) ? 0 : 1;
  }
  const std::filesystem::path staged = store_->stage();
  if (same != findings.end() && fresh.triggers.size() > same->triggers.size())
    save_case(load_case(store_->folder_of(*same) / case_file), staged / form_file(same->triggers.size()));
  claims_[fresh.id] = {fresh, staged};
  lock.unlock();

  save_case(failure.test, staged / "original.sf");
  const Finding written =
      write_confirmed(failure, reduced, checker, staged, settings_.interrupt, {settings_.reduction_time, fresh.blame});
  lock.lock();
  file(written, claims_.extract(fresh.id).mapped());
}

void Investigator::file(Finding written, const Claim& claim) {
  written.id = claim.finding.id;
  written.count = claim.finding.count;
  written.triggers = claim.finding.triggers;
  const Finding* earlier = store_->find(written.id);
  const bool newly_confirmed =
      written.status != Status::unconfirmed && (earlier == nullptr || earlier->status == Status::unconfirmed);
  if (earlier == nullptr || earlier->status == Status::unconfirmed ||
      (written.status == Status::confirmed && improves_on(written, *earlier)))
    store_->add(written, claim.staged);
  else
    store_->amend(written.id).count += written.count;
  settings_.on_finding(*store_->find(written.id), newly_confirmed);
}

std::vector<minimizer::Trigger> Investigator::triggers(std::string_view target) const {
  const std::scoped_lock lock(*mutex_);
  std::vector<minimizer::Trigger> all;
  for (const auto& [id, finding] : store_->findings())
    if (finding.target == target && finding.status == Status::confirmed)
      all.insert(all.end(), finding.triggers.begin(), finding.triggers.end());
  return all;
}

}  // namespace shapefuzz::driver
