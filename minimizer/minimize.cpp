#include "minimizer/minimize.h"

#include <algorithm>

#include "minimizer/descent.h"
#include "minimizer/edited.h"
#include "minimizer/isolate.h"
#include "targets/heavy.h"
#include "targets/process.h"

namespace shapefuzz::minimizer {
namespace {

/// Most failures need one call and no backward pass, and without those every later query is cheaper.
void lighten(Search& search) {
  const auto attempt = [&](bool one_call, bool no_gradients) {
    Case light = search.best();
    if (one_call) light.calls = {search.outcome().call ? light.calls.back() : light.calls.front()};
    if (no_gradients)
      for (const ValueId id : light.graph.differentiated()) light.graph[id].requires_grad = false;
    if (cost_of(light) >= cost_of(search.best())) return false;
    const std::optional<Case> valid = if_valid([&] {
      if (!light.state.empty() && search.best().calls.size() > 1 && Dataflow(light.graph).writes())
        require_valid(light, search.baseline());  // Earlier calls may have changed the state.
      return light;
    });
    return valid && search.attempt(search.candidate(*valid, search.lineage()));
  };
  if (search.lineage().is_in_gradient())
    attempt(true, false);
  else if (!attempt(true, true) && !attempt(true, false))
    attempt(false, true);
}

/// Whether `pass` made the best case smaller.
bool helps(Search& search, const std::function<void(Search&)>& pass) {
  const Cost before = cost_of(search.best());
  pass(search);
  return cost_of(search.best()) < before;
}

void open_regions(Search& search) { take_one_by_one(search, {inline_regions, drop_yields, cut_nested}); }

/// What a cut of top-level nodes cannot remove.
void remove_remains(Search& search) {
  search.drop_unreached_calls();
  take_all_at_once(search, {search.outcome().call ? drop_earlier_calls : drop_calls});
  while (helps(search, open_regions)) isolate_nodes(search);
  take_one_by_one(search, {bypass_nodes});
}

void find_nodes(Search& search) {
  search.drop_unreached_calls();
  if (isolate_accused(search)) return;
  lighten(search);
  isolate_nodes(search);
}

void remove_ops_again(Search& search) {
  if (helps(search, cut_single_nodes)) remove_remains(search);
}

/// What does most for the reader comes first, since a campaign may stop early.
void make_plain(Search& search) {
  // An error seldom hangs on values. A wrong result needs some that show it.
  const Reduction plain_values = search.outcome().mismatch ? refill<Fill::rounded> : refill<Fill::ones>;
  take_all_at_once(search, {compress_sizes, drop_outputs, state_to_inputs, simplify_layouts, default_operands,
                            simplify_dtypes, drop_options, plain_values});
}

template <Keep keep>
void crop(Search& search) {
  take_one_by_one(search, {shrink_sizes<keep>, shrink_bindings<keep>, shrink_axes<keep>});
}

void shrink(Search& search) {
  take_all_at_once(search, {collapse_sizes, drop_common_axes, drop_axes});
  take_one_by_one(search, {simplify_operands});
  crop<Keep::front>(search);
}

void polish(Search& search) {
  make_plain(search);
  // Sizes settle before values change, since that makes every candidate new.
  do {
    while (helps(search, shrink)) {
    }
    take_one_by_one(search, {refill<Fill::ones>, refill<Fill::count>, refill<Fill::zeros>, refill<Fill::rounded>});
  } while ((!has_plain_values(search.best()) && helps(search, crop<Keep::back>)) || helps(search, make_plain));
  // Last, since only symbolic sizes can share a compile.
  take_all_at_once(search, {freeze_symbols});
}

void descend(Search& search, const Settings& settings) {
  search.as_op_phase([&] { find_nodes(search); });
  if (targets::is_large(search.best())) take_all_at_once(search, {compress_sizes});  // It makes the rest cheaper.
  search.as_op_phase([&] { remove_remains(search); });
  // A campaign knows an error by its signature, but a wrong result only by the ops that it needs.
  if (!settings.polish_queries || search.outcome().mismatch) take_one_by_one(search, {simplify_ops});
  if (settings.polish_queries) {
    search.allow_queries(*settings.polish_queries);
    polish(search);
    return;
  }
  for (bool is_smaller = true; is_smaller;) {
    polish(search);
    search.as_op_phase([&] { is_smaller = helps(search, remove_ops_again); });
  }
  // A flaky failure makes ops look needed, so the more are left, the more it is worth ruling that out.
  constexpr int max_repeats = 6;
  search.confirm(std::clamp(search.best().graph.op_count(), 1, max_repeats));
}

}  // namespace

Minimized minimize(const Case& test, const targets::Outcome& outcome, const Oracle& oracle, const Settings& settings) {
  Search search({test, outcome}, oracle, settings);
  try {
    if (settings.flaky) search.measure_flakiness();
    search.resume();
    try {
      descend(search, settings);
    } catch (const TurnedFlaky&) {
      descend(search, settings);
    }
  } catch (const OutOfQueries&) {  // NOLINT(bugprone-empty-catch): that is all the polish that was asked for
  } catch (const FailureGone&) {
    return search.finish(false);
  } catch (const targets::Interrupted&) {
    return search.finish(false);
  }
  return search.finish(true);
}

}  // namespace shapefuzz::minimizer
