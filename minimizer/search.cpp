#include "minimizer/search.h"

#include <algorithm>
#include <cmath>

#include "minimizer/edited.h"
#include "targets/process.h"

namespace shapefuzz::minimizer {

using targets::Outcome;

Search::Search(Minimized start, const Oracle& oracle, const Settings& settings)
    : best_(std::move(start)),
      cost_(cost_of(best_.test)),
      checks_gradients_(is_differentiable(best_.test)),
      oracle_(&oracle),
      settings_(&settings),
      helpers_(settings) {
  if (!settings.journal.empty())
    journal_.emplace(settings.journal,
                     fingerprint_(best()) ^ std::hash<std::string>()(settings.oracle_name + outcome().signature));
}

Minimized Search::finish(bool finished) {
  if (finished && journal_) journal_->discard();
  best_.finished = finished;
  return std::move(best_);
}

std::optional<Candidate> Search::candidate(Case edited, const Lineage& lineage) {
  std::vector<bool> witnesses = lineage.witnesses(edited.graph);
  if (checks_gradients_ && !is_differentiable(edited)) return std::nullopt;
  std::optional<Case> test = if_valid([&] { return normalized(std::move(edited)); });
  if (!test) return std::nullopt;
  const Fingerprint print = fingerprint_(*test);
  return Candidate{std::move(*test), print, std::move(witnesses)};
}

/// A query without a `print` is a repeat.
Outcome Search::run(const Case& test, std::optional<Fingerprint> print) {
  stop_if_asked();
  std::optional<Outcome> found = print ? helpers_.take(*print) : std::nullopt;
  if (!found) found = (*oracle_)(test);
  ++best_.queries;
  best_.repeats += print ? 0 : 1;
  best_.op_queries += print && in_op_phase_ ? 1 : 0;
  has_recurred_ |= found->fails_like(outcome());
  return std::move(*found);
}

std::optional<Outcome> Search::ask(const Candidate& candidate) {
  if (!is_answered(candidate)) {
    if (best_.queries - best_.repeats >= last_query_) throw OutOfQueries();
    Outcome found = run(candidate.test, candidate.print);
    for (int tries = 1; tries < best_.tries && found.verdict == targets::Verdict::pass; ++tries)
      found = run(candidate.test, std::nullopt);
    if (found.fails_like(outcome()))
      answers_[candidate.print] = std::move(found);
    else
      rule_out(candidate);
    // The first step that works shows that the failure is still there, so that is not asked unless none does.
    constexpr int patience = 8;
    if (!has_recurred_ && best_.queries >= patience) confirm(1);
  }
  const std::optional<Outcome>& found = answers_[candidate.print];
  if (!found || !found->mismatch) return found;
  const size_t index = found->mismatch->index;
  const bool is_stranger = index < candidate.witnesses.size() && !candidate.witnesses[index];
  // What only a less sure method calls wrong may be its noise.
  return is_stranger || found->method > first_method_ ? std::nullopt : found;
}

bool Search::attempt(const std::optional<Candidate>& candidate) {
  if (!candidate) return false;
  const Cost cost = cost_of(candidate->test);
  std::optional<Outcome> found = cost < cost_ ? ask(*candidate) : std::nullopt;
  if (!found) return false;
  best_.test = candidate->test;
  best_.outcome = std::move(*found);
  cost_ = cost;
  if (journal_) journal_->note_best(best());
  if (settings_->on_progress) settings_->on_progress(best_);
  return true;
}

size_t Search::lowest_failing(const Ladder& ladder, size_t low, size_t high, const Probe& probe) {
  while (low < high) {
    const size_t step = probe(low, high);
    std::deque<std::pair<size_t, size_t>> futures{{step + 1, high}, {low, step}};
    foresee([&](size_t) -> std::optional<Candidate> {
      std::erase_if(futures, [](const auto& range) { return range.first >= range.second; });
      if (futures.empty()) return std::nullopt;
      const auto [from, to] = futures.front();
      const size_t next = probe(from, to);
      futures.pop_front();
      futures.insert(futures.end(), {{next + 1, to}, {from, next}});
      return ladder(next);
    });
    if (attempt(ladder(step)))
      high = step;
    else
      low = step + 1;
  }
  return high;
}

void Search::rule_out(const Candidate& candidate) {
  if (answers_.try_emplace(candidate.print).second && journal_) journal_->note_pass(candidate.print);
}

void Search::foresee(const Ladder& likely) {
  for (size_t step = 0, idle = helpers_.idle(); step < 2 * idle && helpers_.idle() > 0; ++step) {
    const std::optional<Candidate> next = likely(step);
    if (!next) return;
    if (!is_answered(*next)) helpers_.offer(next->print, next->test);
  }
}

void Search::drop_unreached_calls() {
  if (outcome().call.value_or(SIZE_MAX) >= best().calls.size()) return;
  best_.test.calls.resize(*outcome().call + 1);
  cost_ = cost_of(best());
}

void Search::resume() {
  if (!journal_) return;
  for (const Fingerprint print : journal_->passed()) answers_.try_emplace(print);
  std::optional<Case> saved = journal_->best();
  if (!saved) return;
  const Lineage unrelated(saved->graph, {});
  std::optional<Candidate> earlier = candidate(std::move(*saved), unrelated);
  if (earlier) earlier->witnesses.clear();  // The search that saved it has seen to that.
  best_.resumed = attempt(earlier);
}

bool Search::fails_again() { return run(best(), std::nullopt).fails_like(outcome()); }

void Search::confirm(int times) {
  if (best_.tries > 1) return;
  for (int time = 0; time < times; ++time) {
    if (fails_again()) continue;
    measure_flakiness();
    throw TurnedFlaky();
  }
}

void Search::measure_flakiness() {
  constexpr int samples = 10;
  constexpr int min_tries = 4;
  constexpr int max_tries = 32;
  constexpr double tolerated_misses = 0.01;
  // A campaign cannot spend many compiles on a failure that only its worker's history may have caused.
  const int hopeless = settings_->polish_queries ? 2 : 2 * samples;
  int asked = 0;
  int failures = 0;
  while (failures == 0 ? asked < hopeless : asked < samples) {
    ++asked;
    failures += fails_again() ? 1 : 0;
  }
  if (failures == 0) throw FailureGone();
  const double miss_rate = 1 - (failures / (asked + 2.0));  // On the safe side of so few samples.
  best_.tries =
      std::clamp(static_cast<int>(std::ceil(std::log(tolerated_misses) / std::log(miss_rate))), min_tries, max_tries);
  std::erase_if(answers_, [](const auto& answer) { return !answer.second; });
  if (journal_) journal_->forget_passes();
}

void Search::stop_if_asked() const {
  if (settings_->stop.stop_requested()) throw targets::Interrupted();
}

void Search::as_op_phase(const std::function<void()>& phase) {
  in_op_phase_ = true;
  phase();
  in_op_phase_ = false;
}

}  // namespace shapefuzz::minimizer
