#include "minimizer/explain/size_rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace shapefuzz::minimizer {
namespace {

constexpr int64_t max_threshold = 65;
/// Two of the widest vectors, of bytes, and a tail.
constexpr int64_t max_size = 131;
constexpr int max_queries = 24;

struct Hypothesis {
  SizeRule rule;
  double weight;
};

/// Weighted by how often compilers draw a line there, so that the usual answers take the fewest questions.
std::vector<Hypothesis> hypotheses(int64_t failing) {
  std::vector<Hypothesis> bounds{{{}, 40}, {{.least = 2}, 10}};
  for (int64_t edge = 3; edge <= max_threshold; ++edge) {
    const bool is_round = std::has_single_bit<uint64_t>(edge) || std::has_single_bit<uint64_t>(edge - 1);
    // A reduced case has the least size that fails.
    bounds.push_back({{.least = edge}, edge == failing ? 10 : is_round ? 2 : 0.2});
  }
  if (failing > max_threshold) bounds.push_back({{.least = failing}, 10});

  std::vector<Hypothesis> all = bounds;
  for (const int64_t modulus : {2, 3, 4, 8, 16, 32, 64})
    for (const auto& [bound, weight] : bounds)
      for (const bool is_multiple : {true, false})
        all.push_back({{.least = bound.least, .modulus = modulus, .is_multiple = is_multiple}, weight / 12});
  all.push_back({{.least = failing, .most = failing}, 10});
  for (int64_t most = 2; most < max_threshold; ++most)
    for (const int64_t least : {1, 2})
      all.push_back({{.least = least, .most = most}, std::has_single_bit<uint64_t>(most + 1) ? 0.5 : 0.1});
  return all;
}

class Fitter {
 public:
  Fitter(int64_t failing, const std::function<Response(int64_t)>& try_size)
      : try_size_(&try_size), alive_(hypotheses(failing)) {
    for (int64_t size = 1; size <= max_size; ++size) untried_.insert(size);
    untried_.insert({failing - 1, failing + 1, failing + 2, 2 * failing, (2 * failing) + 1});
    untried_.erase(0);
    learn(failing, true);
  }

  std::optional<SizeFit> run() {
    while (queries_ < max_queries && !alive_.empty()) {
      if (const std::optional<int64_t> size = most_telling_size()) {
        ask(*size);
        continue;
      }
      const SizeRule rule = std::ranges::max(alive_, {}, &Hypothesis::weight).rule;
      if (rule == SizeRule()) return std::nullopt;
      std::vector<int64_t> fresh;
      if (!test_afresh(rule, fresh)) continue;
      // Sizes that give no program can leave a rule without any evidence against the simpler one.
      const bool some_pass = std::ranges::any_of(fails_, [](const auto& tried) { return !tried.second; });
      return some_pass && fresh.size() >= 2 ? std::optional(SizeFit{rule, fails_, fresh}) : std::nullopt;
    }
    return std::nullopt;
  }

 private:
  void learn(int64_t size, bool fails) {
    untried_.erase(size);
    fails_[size] = fails;
    std::erase_if(alive_, [&](const Hypothesis& hypothesis) { return hypothesis.rule.holds(size) != fails; });
  }

  /// Whether it fails at `size`, if the answer is clear.
  std::optional<bool> ask(int64_t size) {
    untried_.erase(size);
    const Response response = (*try_size_)(size);
    queries_ += response == Response::invalid ? 0 : 1;
    if (response == Response::invalid || response == Response::other) return std::nullopt;
    learn(size, response == Response::fails_alike);
    return fails_[size];
  }

  /// The one on which the hypotheses are most evenly split. Nothing once they nearly agree on all.
  std::optional<int64_t> most_telling_size() const {
    constexpr double least_doubt = 0.1;
    std::optional<int64_t> best;
    double best_doubt = least_doubt;
    for (const int64_t size : untried_) {
      std::array<double, 2> weights{};
      for (const auto& [rule, weight] : alive_) weights.at(rule.holds(size) ? 1 : 0) += weight;
      const double doubt = std::ranges::min(weights) / (weights[0] + weights[1]);
      if (doubt <= best_doubt) continue;
      best = size;
      best_doubt = doubt;
    }
    return best;
  }

  /// For each prediction, tries the size nearest to the rule's bounds and the farthest. False if one contradicts it.
  bool test_afresh(const SizeRule& rule, std::vector<int64_t>& fresh) {
    const auto distance = [&](int64_t size) {
      return std::min(std::abs(size - rule.least), std::abs(size - rule.most));
    };
    for (const bool nearest : {true, false}) {
      for (const bool predicted : {false, true}) {
        std::vector<int64_t> sizes;
        std::ranges::copy_if(untried_, std::back_inserter(sizes),
                             [&](int64_t n) { return rule.holds(n) == predicted; });
        std::ranges::sort(sizes, {}, [&](int64_t n) { return std::pair(nearest ? distance(n) : -distance(n), n); });
        for (const int64_t size : sizes) {
          if (queries_ >= max_queries) return false;
          const std::optional<bool> fails = ask(size);
          if (!fails) continue;
          if (*fails != predicted) return false;
          fresh.push_back(size);
          break;
        }
      }
    }
    return true;
  }

  const std::function<Response(int64_t)>* try_size_;
  std::vector<Hypothesis> alive_;
  std::set<int64_t> untried_;
  std::map<int64_t, bool> fails_;
  int queries_ = 0;
};

}  // namespace

std::string SizeRule::str(std::string_view size) const {
  if (least == most) return fmt::format("{} == {}", size, least);
  std::vector<std::string> parts;
  if (least > 1) parts.push_back(fmt::format("{} >= {}", size, least));
  if (most < INT64_MAX) parts.push_back(fmt::format("{} <= {}", size, most));
  if (modulus > 1) parts.push_back(fmt::format("{} % {} {} 0", size, modulus, is_multiple ? "==" : "!="));
  return fmt::to_string(fmt::join(parts, " and "));
}

std::optional<SizeFit> fit_size_rule(int64_t failing, const std::function<Response(int64_t)>& try_size) {
  return Fitter(failing, try_size).run();
}

}  // namespace shapefuzz::minimizer
