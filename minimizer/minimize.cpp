#include "minimizer/minimize.h"

#include <algorithm>
#include <unordered_set>

#include "ir/edit.h"
#include "ir/infer.h"
#include "ir/text/text.h"
#include "minimizer/reductions.h"
#include "targets/process.h"

namespace shapefuzz::minimizer {
namespace {

struct Stage {
  Reduction reduction;
  bool in_bulk;  ///< Its sites are independent and often all succeed, so halves are tried before single ones.
};

/// What makes later queries cheaper comes first.
constexpr std::array stages{
    Stage{drop_calls, true},
    Stage{drop_outputs, true},
    Stage{cut_nodes, true},
    Stage{inline_branches, false},
    Stage{bypass_nodes, false},
    Stage{state_to_inputs, true},
    Stage{simplify_layouts, true},
    Stage{drop_options, true},
    Stage{simplify_ops, true},
    Stage{compress_sizes, false},
    Stage{drop_axes, false},
    Stage{simplify_operands, false},
    Stage{shrink_literal_sizes<Keep::front>, false},
    Stage{shrink_sizes<Keep::front>, false},
    Stage{freeze_symbols, true},
    Stage{simplify_dtypes, true},
    Stage{simplify_values, false},
    // Once the values are plain, these mostly give cases that were already tried.
    Stage{shrink_literal_sizes<Keep::back>, false},
    Stage{shrink_sizes<Keep::back>, false},
};

int64_t complexity(const Operand& operand) {
  if (operand.is<OperandList>()) {
    int64_t sum = 1;
    for (const Operand& item : operand.as<OperandList>()) sum += complexity(item);
    return sum;
  }
  if (operand.is<double>()) return operand == Operand(1.0) ? 1 : 2;
  if (!operand.is<Expr>()) return 1;
  constexpr int64_t of_a_symbol = int64_t{1} << 32;
  if (const auto constant = operand.as<Expr>().constant())
    return 1 + std::clamp<int64_t>(*constant, 0, of_a_symbol - 2);
  return of_a_symbol * (operand.as<Expr>().as_symbol() ? 1 : 2);
}

/// Compared from the front. Every accepted candidate has a smaller one, so the search ends.
using Cost = std::array<int64_t, 13>;

Cost cost_of(const Case& test) {
  enum Part : uint8_t {
    ops,
    special_ops,
    calls,
    outputs,
    settings,
    inputs,
    layouts,
    gradients,
    ranks,
    elements,
    operands,
    dtypes,
    values
  };
  const Graph& graph = test.graph;
  Cost cost{};
  cost[ops] = graph.op_count();
  cost[calls] = std::ssize(test.calls);
  cost[outputs] = std::ssize(graph.body.outputs);
  cost[settings] = std::ssize(test.options) + std::ssize(test.state) + (test.grad_enabled ? 0 : 1);
  cost[operands] = std::ssize(graph.sizes);
  for (const ValueId id : graph.inputs_and_state()) {
    const Value& input = graph[id];
    cost[inputs] += input.type.is_tensor ? 2 : 1;
    cost[layouts] += (input.contiguous ? 0 : 1) + (input.storage == id ? 0 : 1);
    cost[gradients] += input.requires_grad ? 1 : 0;
    cost[ranks] += input.type.rank();
    cost[dtypes] += input.type.dtype == DType::f32 || input.type.dtype == DType::i64 ? 0 : 1;
  }
  for (size_t call = 0; call < test.calls.size(); ++call) {
    for (const Datum& datum : test.arguments(call)) {
      if (const auto* tensor = std::get_if<HostTensor>(&datum)) {
        cost[layouts] += tensor->layout.offset == 0 ? 0 : 1;
        for (const int64_t size : tensor->shape()) cost[elements] += size;
        cost[values] += value_complexity(*tensor);
      } else if (const auto& number = std::get<Number>(datum); number.dtype() == DType::i64) {
        cost[elements] += complexity(number.integer());
      }
    }
  }
  for_each_node(graph.body, [&](const Node& node) {
    cost[special_ops] += node.op->name == plainest_op ? 0 : 1;
    for (size_t i = 0; i < node.operands.size(); ++i)
      if (node.opaque || node.onnx || node.op->params[i].fallback != node.operands[i])
        cost[operands] += complexity(node.operands[i]);
  });
  return cost;
}

class Search {
 public:
  Search(Minimized start, const Oracle& oracle, const std::function<void(const Minimized&)>& on_progress)
      : best_(std::move(start)), best_cost_(cost_of(best_.test)), oracle_(&oracle), on_progress_(&on_progress) {}

  Minimized run() {
    try {
      follow_clues();
      for (Cost before{}; before != best_cost_;) {
        before = best_cost_;
        for (const Stage& stage : stages) exhaust(stage);
      }
    } catch (const targets::Interrupted&) {
      best_.finished = false;
    }
    return std::move(best_);
  }

 private:
  /// Where the failure showed is the best guess at what it needs, and a right guess saves most of the queries.
  void follow_clues() {
    if (const std::optional<size_t> call = best_.outcome.call) {
      const auto keep_calls = [&](size_t first) {
        return attempt([&](Case& candidate) {
          candidate.calls.resize(*call + 1);
          candidate.calls.erase(candidate.calls.begin(), candidate.calls.begin() + static_cast<int64_t>(first));
        });
      };
      if (!keep_calls(*call)) keep_calls(0);
    }
    if (const std::optional<size_t> culprit = best_.outcome.node) {
      attempt([&](Case& candidate) {
        std::vector others(candidate.graph.body.nodes.size(), true);
        others[*culprit] = false;
        cut(candidate, others);
      });
    }
    if (best_.outcome.mismatch && best_.outcome.mismatch->index < best_.test.graph.body.outputs.size()) {
      const size_t output = best_.outcome.mismatch->index;
      attempt([&](Case& candidate) { candidate.graph.body.outputs = {candidate.graph.body.outputs[output]}; });
    }
  }

  size_t count_sites(Reduction reduction) const {
    Case scratch = best_.test;
    Choices none(0, 0);
    reduction(scratch, none);
    return none.offered();
  }

  void exhaust(const Stage& stage) {
    size_t sites = count_sites(stage.reduction);
    for (size_t chunk = stage.in_bulk ? sites : 1; chunk > 0;
         chunk = chunk == 1 ? 0 : (std::min(chunk, sites) + 1) / 2) {
      for (size_t first = 0; first < sites;) {
        Choices choices(first, chunk);
        if (attempt([&](Case& candidate) { stage.reduction(candidate, choices); }))
          sites = count_sites(stage.reduction);  // The next sites have moved up to `first`.
        else
          first += chunk;
      }
    }
  }

  /// The edited case as it would be read back from its file, if that is new, smaller and valid.
  std::optional<Case> prepare(const std::function<void(Case&)>& edit) {
    try {
      Case candidate = best_.test;
      edit(candidate);
      if (candidate.calls.empty()) return std::nullopt;
      remove_unused_inputs(candidate);
      verify(candidate.graph);
      remove_dead_nodes(candidate.graph);
      remove_unused_inputs(candidate);
      verify(candidate.graph);
      if (cost_of(candidate) >= best_cost_) return std::nullopt;
      rename_values(candidate.graph);
      const std::string text = print_case(candidate);
      if (!seen_.insert(std::hash<std::string>()(text)).second) return std::nullopt;
      candidate = parse_case(text);
      reference::expect(candidate, {});
      return candidate;
    } catch (const InvalidProgram&) {
      return std::nullopt;
    } catch (const Unsupported&) {
      return std::nullopt;
    } catch (const reference::Undecidable&) {
      return std::nullopt;
    }
  }

  bool attempt(const std::function<void(Case&)>& edit) {
    std::optional<Case> candidate = prepare(edit);
    if (!candidate) return false;
    targets::Outcome outcome = (*oracle_)(*candidate);
    ++best_.queries;
    if (!outcome.fails_like(best_.outcome)) return false;
    best_.test = std::move(*candidate);
    best_.outcome = std::move(outcome);
    best_cost_ = cost_of(best_.test);
    if (*on_progress_) (*on_progress_)(best_);
    return true;
  }

  Minimized best_;
  Cost best_cost_;
  const Oracle* oracle_;
  const std::function<void(const Minimized&)>* on_progress_;
  std::unordered_set<size_t> seen_;
};

}  // namespace

Minimized minimize(const Case& test, const targets::Outcome& outcome, const Oracle& oracle,
                   const std::function<void(const Minimized&)>& on_progress) {
  return Search({test, outcome}, oracle, on_progress).run();
}

}  // namespace shapefuzz::minimizer
