#include "driver/first_failure.h"

#include <algorithm>

#include "driver/excerpt.h"
#include "driver/onnx_cases.h"
#include "driver/python_finding.h"
#include "driver/shrink.h"
#include "ir/error.h"
#include "targets/heavy.h"

namespace shapefuzz::driver {
namespace {

namespace fs = std::filesystem;
using minimizer::Minimized;
using targets::Outcome;
using targets::Verdict;
using targets::capture::Piece;

/// About one layer of a transformer.
constexpr size_t excerpt_length = 32;

void require_failure(const fs::path& input, const Outcome& outcome, const targets::Target& target) {
  if (outcome.verdict == Verdict::invalid) invalid("{}: {}", input.string(), outcome.message);
  if (outcome.verdict == Verdict::pass)
    fail<CasePasses>("{} passes on {}, so there is nothing to reduce", input.string(), target.spec().name);
  if (!outcome.failed()) fail<Untestable>("{}: {}: {}", input.string(), name_of(outcome.verdict), outcome.message);
}

/// PyTorch compiles for training whenever parameters require gradients, whether or not backward is ever run.
std::optional<Case> for_training(Case test) {
  Graph& graph = test.graph;
  if (!test.grad_enabled || !graph.differentiated().empty()) return std::nullopt;
  for (const ValueId id : graph.state)
    graph[id].requires_grad = graph[id].is_parameter && is_float(graph[id].type.dtype);
  return graph.differentiated().empty() ? std::nullopt : std::optional(std::move(test));
}

class Finder {
 public:
  Finder(const fs::path& input, FileChecker& checker) : input_(input), files_(&checker), graphs_(&checker.graphs()) {}

  Failure in_graph_file() {
    const Case test = load(input_);
    original_ = first_check(test, *graphs_);
    require_failure(input_, original_, graphs_->target());
    Minimized whole{graphs_->target().configured(test), original_};
    ops_before_ = whole.test.graph.op_count();
    // ONNX has neither strides nor writes, so the minimizer can take all its values from the baseline.
    if (!targets::is_heavy(whole.test) || is_onnx_case(input_)) return failure(std::move(whole));
    std::optional<Minimized> part = failing_excerpt(whole.test, excerpt_length, original_, *graphs_, queries_);
    return failure(part ? lightened(std::move(*part)) : narrowed(std::move(whole)));
  }

  std::variant<Failure, corpus::Finding> in_python_file(const fs::path& folder, const std::stop_token& stop) {
    original_ = files_->check(input_);
    require_failure(input_, original_, graphs_->target());
    if (std::optional<Failure> found = in_captured_graphs(input_)) return std::move(*found);

    const ScratchDir scratch;
    const FileOracle oracle = [&](const fs::path& file) { return files_->check(file); };
    std::optional<ReducedPython> reduced;
    if (graphs_->target().compiles_source())
      reduced = reduce_python(input_, original_, files_->python(), oracle, scratch.path());
    if (!reduced)
      fail<Untestable>(
          "{} cannot be reduced: its failure needs something that capture loses, and is gone once the code is written "
          "out again. It is\n  {}: {}",
          input_.string(), name_of(original_.verdict), original_.message);
    queries_ += reduced->queries;
    original_ = reduced->outcome;
    std::optional<Failure> found = reduced->finished ? in_captured_graphs(reduced->file) : std::nullopt;
    if (!found) {
      reduced->queries = queries_;
      return deliver_python(*reduced, input_, *files_, folder, stop);
    }
    found->note = python_note(*reduced) + " The graph of what was left does show it, and was reduced further.";
    found->sources.clear();  // They are lines of the rewritten code.
    return std::move(*found);
  }

 private:
  Failure failure(Minimized found) const {
    return {.test = std::move(found.test),
            .outcome = std::move(found.outcome),
            .origin = input_,
            .ops_before = ops_before_,
            .queries = queries_};
  }

  std::optional<Failure> in_captured_graphs(const fs::path& file) {
    std::vector<Piece> pieces;
    try {
      pieces = files_->python().capture(file);
    } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): then no graph shows the failure
    }
    for (const Piece& piece : pieces) ops_before_ = std::max(ops_before_, piece.test.graph.op_count());

    size_t calls = 0;
    for (Piece& piece : pieces) {
      if ((calls += piece.test.calls.size()) <= original_.call.value_or(0)) continue;  // Its calls have passed.
      std::optional<Minimized> found = in_unconfirmed(piece.test);
      if (!found) continue;
      Failure captured = failure(std::move(*found));
      captured.sources = std::move(piece.sources);
      return captured;
    }
    return std::nullopt;
  }

  /// An excerpt that fails alike confirms the capture as well as the whole graph does, and much sooner.
  std::optional<Minimized> in_unconfirmed(const Case& captured) {
    std::vector<Case> forms;
    try {
      forms.push_back(graphs_->target().configured(captured));
    } catch (const Unsupported&) {
      return std::nullopt;
    }
    if (std::optional<Case> training = for_training(forms.front()); training && graphs_->target().compiles_source())
      forms.push_back(std::move(*training));
    const bool heavy = targets::is_heavy(forms.front());
    if (heavy || captured.graph.body.nodes.size() > 4 * excerpt_length)
      for (const Case& form : forms)
        if (std::optional<Minimized> part = failing_excerpt(form, excerpt_length, original_, *graphs_, queries_))
          return lightened(std::move(*part));
    if (heavy) forms.resize(1);  // The gradients of a whole model take several times its memory.
    for (Case& form : forms) {
      Outcome outcome = graphs_->check(form);
      ++queries_;
      if (outcome.fails_like(original_)) return narrowed({std::move(form), std::move(outcome)});
    }
    return std::nullopt;
  }

  /// For a failure that needs more nodes than the first excerpts had.
  Minimized narrowed(Minimized whole) {
    const size_t nodes = targets::is_heavy(whole.test) ? whole.test.graph.body.nodes.size() : 0;
    for (size_t length = 4 * excerpt_length; length < nodes; length *= 4)
      if (std::optional<Minimized> part = failing_excerpt(whole.test, length, original_, *graphs_, queries_))
        return lightened(std::move(*part));
    return whole;
  }

  /// The minimizer runs the reference on each candidate, so it is spared what weights can be left behind.
  Minimized lightened(Minimized part) {
    for (size_t length = part.test.graph.body.nodes.size() / 2; length >= 4 && targets::is_heavy(part.test);
         length /= 2)
      if (std::optional<Minimized> less = failing_excerpt(part.test, length, original_, *graphs_, queries_))
        part = std::move(*less);
    return part;
  }

  fs::path input_;
  FileChecker* files_;
  targets::Checker* graphs_;
  Outcome original_;
  int ops_before_ = 0;
  int queries_ = 0;
};

}  // namespace

std::variant<Failure, corpus::Finding> first_failure(const fs::path& input, FileChecker& checker,
                                                     const fs::path& folder, const std::stop_token& stop) {
  Finder finder(input, checker);
  if (targets::is_python_case(input)) return finder.in_python_file(folder, stop);
  return finder.in_graph_file();
}

}  // namespace shapefuzz::driver
