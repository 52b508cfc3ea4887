#include "minimizer/isolate.h"

#include <algorithm>

#include "minimizer/edited.h"

namespace shapefuzz::minimizer {
namespace {

/// Up to this many nodes, what a query costs is mostly the compiler's overhead.
constexpr size_t small_graph = 64;

Nodes first(const Nodes& nodes, size_t count) { return {nodes.begin(), nodes.begin() + static_cast<int64_t>(count)}; }

size_t halfway(size_t low, size_t high) { return (low + high) / 2; }

/// 0, 1, 3, 7, ..., for an answer that is likely to be low.
size_t galloping(size_t low, size_t high) { return std::min(std::max(2 * low, size_t{1}) - 1, halfway(low, high)); }

/// Asks about parts of the case that was best when it was made.
class Parts {
 public:
  explicit Parts(Search& search, Constants constants = Constants::to_initializers)
      : search_(&search), cutter_(search.best(), search.baseline(), constants), lineage_(search.lineage()) {}

  const Graph& graph() const { return cutter_.whole().graph; }
  const Dataflow& flow() const { return cutter_.flow(); }
  void limit_to(const Nodes& scope) { cutter_.limit_to(scope); }

  std::optional<Candidate> keep(const Nodes& nodes) {
    std::optional<Case> part = if_valid([&] { return cutter_.keep(nodes); });
    return part ? search_->candidate(std::move(*part), lineage_) : std::nullopt;
  }

  /// `pool` fails, and no start of it shorter than `low` does. The last node of the shortest start that fails is
  /// needed, and all after it can go. The rest is then searched outward from the needed nodes, since the ops of one bug
  /// tend to be neighbors.
  void isolate(Nodes pool, size_t low, Probe probe) {
    limit_to(pool);
    for (Nodes needed; !pool.empty(); low = 0) {
      const auto ladder = [&](size_t count) {
        Nodes nodes = first(pool, count);
        nodes.insert(nodes.end(), needed.begin(), needed.end());
        return keep(nodes);
      };
      const size_t count = search_->lowest_failing(ladder, low, pool.size(), probe);
      if (count == 0) return;
      needed.push_back(pool[count - 1]);
      probe = galloping;
      if (count == pool.size())  // Nothing went, so it may be that every node is needed.
        probe = [all = count - 1](size_t from, size_t to) { return to == all ? to - 1 : galloping(from, to); };
      pool = flow().nearest_first(first(pool, count - 1), needed);
    }
  }

  /// False, after a few small queries, if the suspects and their neighbors are not enough.
  bool isolate_around(const Nodes& suspects) {
    const Nodes order = flow().nearest_first(flow().all(), suspects);
    if (suspects.empty() || 2 * suspects.size() > order.size()) return false;
    const size_t widest = std::min(8 * suspects.size(), order.size());
    limit_to(first(order, widest));
    size_t low = 1;
    for (size_t count = suspects.size(); count <= widest && count < order.size(); count *= 2) {
      search_->foresee([&](size_t step) {
        const size_t next = count << (step + 1);
        return next < widest ? keep(first(order, next)) : std::nullopt;
      });
      if (search_->attempt(keep(first(order, count)))) {
        isolate(first(order, count), low, halfway);
        return true;
      }
      low = count + 1;
    }
    if (order.size() > small_graph) return false;
    isolate(order, low, halfway);
    return true;
  }

  /// Makes an output of everything on the way to a wrong value, and sees which goes wrong first. Nothing if that hides
  /// the error, as it does one of fusion.
  std::optional<size_t> first_wrong_node(const Nodes& upstream) {
    std::optional<Case> part = if_valid([&] { return cutter_.keep(upstream); });
    if (!part) return std::nullopt;
    std::vector<ValueId> outputs;
    for (const Node& node : part->graph.body.nodes)
      std::ranges::copy_if(node.results, std::back_inserter(outputs),
                           [&](ValueId id) { return graph()[id].type.is_tensor; });
    part->graph.body.outputs = outputs;
    const std::optional<Candidate> exposed = search_->candidate(std::move(*part), lineage_);
    const std::optional<targets::Outcome> outcome = exposed ? search_->ask(*exposed) : std::nullopt;
    if (!outcome || !outcome->mismatch || outcome->mismatch->index >= outputs.size()) return std::nullopt;
    return flow().producer(outputs[outcome->mismatch->index]);
  }

 private:
  Search* search_;
  Cutter cutter_;
  Lineage lineage_;
};

/// A query costs more the larger its graph is, so a large one is first cut to a part that fails by itself: the way to
/// its wrong output, or one of its halves. If none does, this gives the length of a start that passes.
std::optional<size_t> keep_a_part(Search& search) {
  Parts parts(search);
  const Nodes all = parts.flow().all();
  if (const std::optional<ValueId> output = wrong_output(parts.graph(), search.outcome()))
    if (const Nodes upstream = parts.flow().upstream(*output); 4 * upstream.size() < 3 * all.size())
      if (search.attempt(parts.keep(upstream))) return std::nullopt;

  const size_t waist = parts.flow().waist();
  const auto second_half = [&] {
    // With the nodes nearest to it, for a failure that lies across the waist.
    const Nodes half(all.begin() + static_cast<int64_t>(waist), all.end());
    return parts.keep(first(parts.flow().nearest_first(all, half), half.size() + (all.size() / 8)));
  };
  search.foresee([&](size_t step) { return step == 0 ? second_half() : std::nullopt; });
  if (search.attempt(parts.keep(first(all, waist))) || search.attempt(second_half())) return std::nullopt;
  return waist;
}

}  // namespace

bool isolate_accused(Search& search) {
  const Nodes accused = accused_nodes(search.best().graph, search.outcome());
  return !accused.empty() && Parts(search).isolate_around(accused);
}

void isolate_nodes(Search& search) {
  std::optional<size_t> passing;
  while (!passing && search.best().graph.body.nodes.size() > small_graph) passing = keep_a_part(search);

  Parts parts(search);
  if (const std::optional<ValueId> output = wrong_output(parts.graph(), search.outcome())) {
    std::optional<size_t> suspect = parts.flow().producer(*output);
    if (const Nodes upstream = parts.flow().upstream(*output); upstream.size() > 3)
      if (const std::optional<size_t> earliest = parts.first_wrong_node(upstream)) suspect = earliest;
    if (suspect && parts.isolate_around({*suspect})) return;
  }
  parts.isolate(parts.flow().all(), passing.value_or(0) + 1, halfway);
}

void cut_single_nodes(Search& search) {
  for (size_t node = search.best().graph.body.nodes.size(); node-- > 0;) {
    Parts parts(search, Constants::to_inputs);
    Nodes others = parts.flow().all();
    std::erase(others, node);
    if (!others.empty()) search.attempt(parts.keep(others));
  }
}

}  // namespace shapefuzz::minimizer
