#include "minimizer/descent.h"

#include <algorithm>

#include "ir/edit.h"
#include "minimizer/edited.h"

namespace shapefuzz::minimizer {
namespace {

/// A site of one of the reductions. Once a site is taken, the next moves up to its number.
struct Cursor {
  size_t reduction = 0;
  size_t site = 0;

  Cursor next() const { return {reduction, site + 1}; }
};

/// A valid case that one edit has made smaller.
struct Step {
  Case test;
  Cursor cursor;
};

/// Whether one compile serves both: they differ in nothing but the arguments of the last call.
bool differ_in_last_call(Case a, Case b) {
  if (a.calls.size() != b.calls.size()) return false;
  a.calls.pop_back();
  b.calls.pop_back();
  return Fingerprinter()(a) == Fingerprinter()(b);
}

class Descent {
 public:
  Descent(Search& search, std::span<const Reduction> reductions) : search_(&search), reductions_(reductions) {}

  void all_at_once() {
    constexpr size_t longest = 256;
    for (size_t length = longest;;) {
      const std::vector<Step> chain = chain_from(cursor_, length);
      if (chain.empty()) return;
      const Lineage lineage = search_->lineage();
      const size_t undone = search_->lowest_failing(
          [&](size_t count) { return search_->candidate(chain[chain.size() - 1 - count].test, lineage); }, 0,
          chain.size(), [](size_t low, size_t high) { return low == 0 ? 0 : (low + high) / 2; });
      const size_t taken = chain.size() - undone;
      cursor_ = undone == 0 ? chain.back().cursor : chain[taken].cursor.next();
      // Where edit after edit is refused, bisection only adds queries.
      length = taken == 0 ? (chain.size() + 1) / 2 : std::min(2 * length, longest);
    }
  }

  void one_by_one() {
    bool was_refused = false;  // Until then the boldest step is likely to work, and is best asked alone.
    for (std::optional<Step> step; (step = step_from(search_->best(), cursor_));) {
      cursor_ = step->cursor;
      const std::optional<Candidate> candidate = prepared(*step);
      const auto is_open = [&] { return candidate && !search_->is_answered(*candidate); };
      if (is_open() && was_refused && screening_works_) screen();
      if (is_open())
        search_->foresee([&, ahead = step](size_t) mutable {
          ahead = step_from(search_->best(), ahead->cursor.next());
          return ahead ? prepared(*ahead) : std::nullopt;
        });
      if (search_->attempt(candidate)) continue;
      cursor_ = cursor_.next();
      was_refused = true;
    }
  }

 private:
  std::optional<Candidate> prepared(const Step& step) const {
    return search_->candidate(step.test, search_->lineage());
  }

  /// The first edit at or after `cursor` that leaves a valid and smaller case.
  std::optional<Step> step_from(const Case& parent, Cursor cursor) const {
    const Cost limit = cost_of(parent);
    while (cursor.reduction < reductions_.size()) {
      search_->stop_if_asked();
      int variants = 1;
      for (int variant = 0; variant < variants; ++variant) {
        Choices choices(cursor.site, variant);
        std::optional<Case> edited = if_valid([&]() -> std::optional<Case> {
          Case test = parent;
          reductions_[cursor.reduction](test, choices);
          if (choices.variants() == 0) return std::nullopt;
          clean_up(test, parent, search_->baseline());
          if (cost_of(test) >= limit) return std::nullopt;
          require_valid(test, search_->baseline());
          return test;
        });
        if (edited) return Step{std::move(*edited), cursor};
        variants = choices.variants();
      }
      cursor = variants == 0 ? Cursor{cursor.reduction + 1, 0} : cursor.next();
    }
    return std::nullopt;
  }

  /// Each step is made from the one before it.
  std::vector<Step> chain_from(Cursor cursor, size_t length) const {
    std::vector<Step> chain;
    for (std::optional<Step> step;
         chain.size() < length && (step = step_from(chain.empty() ? search_->best() : chain.back().test, cursor));) {
      cursor = step->cursor;
      chain.push_back(std::move(*step));
    }
    return chain;
  }

  /// Another call costs a thousandth of a compile. So the coming steps that only change the last call are made calls of
  /// one case, and those before the first that fails are ruled out. The best case's own call ends the list, to show
  /// that this compile has the fault at all.
  void screen() {
    constexpr size_t min_batch = 3;
    constexpr size_t max_batch = 24;
    const Case& best = search_->best();
    const std::vector<bool> written = written_storages(best.graph);
    if (search_->outcome().call != best.calls.size() - 1 || search_->outcome().verdict == targets::Verdict::hang ||
        std::ranges::any_of(best.graph.state, [&](ValueId id) -> bool { return written[index_of(id)]; }))
      return;

    std::vector<Candidate> batch;
    std::set<Fingerprint> prints;
    Cursor cursor = cursor_;
    for (std::optional<Step> step; batch.size() < max_batch && (step = step_from(best, cursor));) {
      cursor = step->cursor.next();
      std::optional<Candidate> candidate = prepared(*step);
      if (!candidate || search_->is_answered(*candidate)) continue;
      if (!differ_in_last_call(candidate->test, best)) break;
      if (prints.insert(candidate->print).second) batch.push_back(std::move(*candidate));
    }
    if (batch.size() < min_batch) return;

    Case together = best;
    together.calls.pop_back();
    const size_t first = together.calls.size();
    for (const Candidate& candidate : batch) together.calls.push_back(candidate.test.calls.back());
    together.calls.push_back(best.calls.back());
    const std::optional<Candidate> query = search_->candidate(std::move(together), search_->lineage());
    const std::optional<targets::Outcome> outcome = query ? search_->ask(*query) : std::nullopt;
    screening_works_ = outcome && outcome->call >= first;
    if (!screening_works_) return;
    const size_t passed = *outcome->call - first;
    if (passed < batch.size() && !search_->ask(batch[passed])) screening_works_ = false;  // The other calls caused it.
    for (size_t i = 0; i < passed; ++i) search_->rule_out(batch[i]);
  }

  Search* search_;
  std::span<const Reduction> reductions_;
  Cursor cursor_;
  bool screening_works_ = true;
};

}  // namespace

void take_all_at_once(Search& search, std::initializer_list<Reduction> reductions) {
  Descent(search, reductions).all_at_once();
}

void take_one_by_one(Search& search, std::initializer_list<Reduction> reductions) {
  Descent(search, reductions).one_by_one();
}

}  // namespace shapefuzz::minimizer
