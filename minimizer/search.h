// The best case so far, and all that has been asked on the way to it.
#pragma once

#include "minimizer/clues.h"
#include "minimizer/cost.h"
#include "minimizer/helpers.h"
#include "minimizer/journal.h"

namespace shapefuzz::minimizer {

/// A valid case, ready to be asked about.
struct Candidate {
  Case test;
  Fingerprint print;
  std::vector<bool> witnesses;  ///< As `Lineage` gives them.
};

/// Candidates from the boldest up. A step that has no valid one counts as passing.
using Ladder = std::function<std::optional<Candidate>(size_t step)>;
/// The step to try next, of those from `low` up to but not including `high`.
using Probe = std::function<size_t(size_t low, size_t high)>;

/// These three unwind the search.
struct OutOfQueries {};
struct TurnedFlaky {};  ///< What was concluded from passes cannot be trusted, so it must start over.
struct FailureGone {};

class Search {
 public:
  Search(Minimized start, const Oracle& oracle, const Settings& settings);

  const Case& best() const { return best_.test; }
  const targets::Outcome& outcome() const { return best_.outcome; }
  const Baseline& baseline() const { return settings_->baseline; }
  Lineage lineage() const { return {best().graph, outcome()}; }
  Minimized finish(bool finished);

  /// `edited` must be valid, and have the ids of the case that `lineage` is of.
  std::optional<Candidate> candidate(Case edited, const Lineage& lineage);

  /// The outcome, if the candidate shows the same failure.
  std::optional<targets::Outcome> ask(const Candidate& candidate);
  /// Makes it the best case if it is smaller and shows the same failure, and says whether it did.
  bool attempt(const std::optional<Candidate>& candidate);
  /// The lowest step from `low` on that fails, given that step `high` does and that those above a failing one do too.
  size_t lowest_failing(const Ladder& ladder, size_t low, size_t high, const Probe& probe);

  bool is_answered(const Candidate& candidate) const { return answers_.contains(candidate.print); }
  /// Takes it that a candidate passes, on other evidence than a query of its own.
  void rule_out(const Candidate& candidate);
  /// Lets idle helpers start on the steps of `likely`, in order, up to the first that has no candidate.
  void foresee(const Ladder& likely);
  /// Calls after the one that fails never ran, so they go without a query.
  void drop_unreached_calls();

  /// Goes on from the journal's best case, if that still fails.
  void resume();
  /// Asks about the best case again. Throws TurnedFlaky or FailureGone unless it fails every time.
  void confirm(int times);
  /// Sets how often a candidate must pass, from how often the best case fails. Throws FailureGone.
  void measure_flakiness();

  /// Throws targets::Interrupted.
  void stop_if_asked() const;
  /// Counts the queries that `phase` makes as `op_queries`.
  void as_op_phase(const std::function<void()>& phase);
  void allow_queries(int count) { last_query_ = best_.queries - best_.repeats + count; }

 private:
  targets::Outcome run(const Case& test, std::optional<Fingerprint> print);
  bool fails_again();

  Minimized best_;
  Cost cost_;
  targets::Method first_method_ = best_.outcome.method;
  /// A new output may bring an op without a gradient into the backward pass. Where the reference cannot tell, the
  /// oracle must.
  bool checks_gradients_;
  const Oracle* oracle_;
  const Settings* settings_;
  Fingerprinter fingerprint_;
  /// Nothing for a candidate that passed, or failed in another way.
  std::map<Fingerprint, std::optional<targets::Outcome>> answers_;
  std::optional<Journal> journal_;
  int last_query_ = INT32_MAX;
  bool in_op_phase_ = false;
  bool has_recurred_ = false;
  Helpers helpers_;
};

}  // namespace shapefuzz::minimizer
