#include "targets/checker.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/gradient/gradient.h"
#include "ir/text/text.h"
#include "ir/version.h"

namespace shapefuzz::targets {
namespace {

using reference::Expectation;

constexpr size_t max_history = 32;

bool has_opaque_nodes(const Graph& graph) {
  bool found = false;
  for_each_node(graph.body, [&](const Node& node) { found |= node.opaque.has_value(); });
  return found;
}

}  // namespace

/// Turns what a worker does with one case into an outcome. The first call that does not pass decides.
struct Checker::Run {
  const Target& target;
  const Graph& graph;
  std::span<const Expectation> expected;
  std::vector<int> node_of_line{};
  Outcome outcome{};
  size_t call = 0;
  bool compiled = true;

  void accept(const Reply& reply) {
    compiled = reply.compiled;
    if (outcome.verdict != Verdict::pass || !expected[call].undecidable.empty()) return;
    ++outcome.calls_judged;
    if (auto mismatch = reference::compare(graph, expected[call], reply.values, outcome.coverage)) {
      conclude(Verdict::wrong, mismatch->message, std::string(name_of(mismatch->kind)));
      outcome.mismatch = std::move(mismatch);
    }
  }

  void reject(const Reply& reply) {
    if (reply.status == Reply::Status::usage) throw UsageError(reply.message);
    if (reply.status == Reply::Status::unsupported || target.is_refusal(reply)) {
      conclude(Verdict::unsupported, reply.message, {});
      return;
    }
    const std::string place = reply.where.empty() ? "" : " in " + reply.where;
    if (!stop(Verdict::crash, fmt::format("{}: {}", reply.type, reply.message),
              fmt::format("{}{}: {}", reply.type, place, stable_words(reply.message)), reply.traceback))
      return;
    constexpr size_t min_marker_length = 8;
    outcome.marker = stable_stretch(reply.message);
    if (outcome.marker.size() < min_marker_length) outcome.marker = reply.type;
    if (reply.line > 0 && reply.line <= std::ssize(node_of_line) && node_of_line[reply.line - 1] >= 0)
      outcome.node = node_of_line[reply.line - 1];
  }

  /// The target could not finish the call. That is no fault of its own if the call may have been invalid.
  bool stop(Verdict verdict, std::string_view message, std::string signature, std::string detail) {
    if (!expected[call].undecidable.empty() || !conclude(verdict, message, std::move(signature))) return false;
    outcome.detail = std::move(detail);
    return true;
  }

  bool conclude(Verdict verdict, std::string_view message, std::string signature) {
    if (outcome.verdict != Verdict::pass) return false;
    outcome.verdict = verdict;
    outcome.message = fmt::format("call {}: {}", call + 1, message);
    outcome.signature = std::move(signature);
    outcome.call = call;
    return true;
  }

  Outcome finish() {
    if (outcome.verdict != Verdict::pass) return std::move(outcome);
    const auto undecided =
        std::ranges::find_if(expected, [](const Expectation& one) { return !one.undecidable.empty(); });
    if (outcome.calls_judged == 0)
      outcome.message = undecided != expected.end() ? undecided->undecidable : "the case has no calls";
    else if (outcome.coverage.bounded == 0 && outcome.coverage.elements > 0)
      outcome.message = "no element of the results has a bound";
    else if (!compiled)
      outcome.message = "the target ran the case without compiling any of it";
    if (!outcome.message.empty()) outcome.verdict = Verdict::inconclusive;
    return std::move(outcome);
  }
};

Outcome Checker::check(const Case& test) { return check(test, Seconds::max()); }

Outcome Checker::check_impatiently(const Case& test) {
  return check(test, slowest_answer_ > Seconds() ? std::max(3 * slowest_answer_, Seconds(0.5)) : Seconds::max());
}

Outcome Checker::check(const Case& test, Seconds patience) {
  try {
    Case configured = target_->configured(test);
    const Clock::time_point start = Clock::now();
    const std::vector<Expectation> expected = reference::expect(configured, target_->profile());
    // The reference's own time allows for large tensors.
    const Seconds usual = target_->default_timeout(test.graph.op_count()) + (4 * (Clock::now() - start));
    const Seconds timeout = target_->spec().timeout.value_or(std::chrono::round<std::chrono::seconds>(usual));
    timeout_ = std::min(timeout, patience);
    Outcome outcome = judge(configured, expected);
    outcome.timeout_seconds = timeout.count();
    history_.push_back(std::move(configured));
    if (history_.size() > max_history) history_.pop_front();
    return outcome;
  } catch (const InvalidProgram& error) {
    return {.verdict = Verdict::invalid, .message = error.what()};
  } catch (const Unsupported& refusal) {
    return {.verdict = Verdict::unsupported, .message = refusal.what()};
  }
}

std::vector<Case> Checker::predecessors() const {
  return history_.empty() ? std::vector<Case>() : std::vector(history_.begin(), history_.end() - 1);
}

Outcome Checker::judge(const Case& test, std::span<const Expectation> expected) {
  Outcome outcome = run(test, expected, false);
  const bool opaque = has_opaque_nodes(test.graph);
  if (!outcome.failed()) return outcome;
  if (!target_->has_baseline()) {
    // The reference cannot vouch for an opaque op, so without a second opinion its failure is the program's.
    if (opaque && target_->source(test)) outcome.verdict = Verdict::invalid;
    return outcome;
  }

  const std::deque<Case> history = history_;  // A new worker for the baseline must not make us forget it.
  const Outcome baseline = run(test, expected, true);
  history_ = history;
  if (baseline.verdict == Verdict::unsupported) return baseline;
  if (baseline.failed() && opaque)
    return {.verdict = Verdict::invalid, .message = baseline.message, .detail = baseline.detail};
  if (baseline.verdict == outcome.verdict && baseline.call == outcome.call) {
    outcome.baseline_fails = true;
    outcome.signature += " (baseline too)";
  }
  return outcome;
}

Outcome Checker::run(const Case& test, std::span<const Expectation> expected, bool baseline) {
  Run run{*target_, test.graph, expected};
  if (!worker_) {
    const std::optional<Command> command = target_->worker();
    if (!command) {
      version_ = fmt::format("shapefuzz {}", shapefuzz::version);
      for (; run.call < expected.size(); ++run.call)
        run.accept({.values = reference::sample(test.graph, expected[run.call])});
      return run.finish();
    }
    history_.clear();
    version_ = worker_.emplace(*command, target_->spec().memory_bytes, stop_).version();
  }
  if (expected.empty()) return run.finish();

  Request request{.options = test.options, .baseline = baseline};
  if (std::optional<torch::Source> source = target_->source(test)) {
    request.options = torch::file_options(test);
    request.source = std::move(source->text);
    run.node_of_line = std::move(source->node_of_line);
  } else {
    request.graph = print_graph(with_gradients(test));
    request.state = test.state;
    request.calls = test.calls;
  }
  try {
    exchange(request, run);
  } catch (const TimedOut&) {
    run.stop(Verdict::hang, fmt::format("no answer within {:.3g} s", timeout_.count()), "hang",
             worker_->process().take_log());
    worker_.reset();
  } catch (const ProtocolError& error) {
    run.stop(Verdict::crash, fmt::format("the worker's reply is malformed: {}", error.what()), "malformed reply",
             worker_->process().take_log());
    worker_.reset();
  } catch (...) {
    worker_.reset();
    throw;
  }
  return run.finish();
}

void Checker::exchange(const Request& request, Run& run) {
  const auto deadline = [&] { return Deadline::after(timeout_, stop_); };
  Worker& worker = worker_.value();
  worker.process().take_log();
  worker.send(request, deadline());
  for (; run.call < run.expected.size(); ++run.call) {
    const Clock::time_point start = Clock::now();
    const std::optional<Reply> reply = worker.receive(deadline());
    slowest_answer_ = std::max<Seconds>(slowest_answer_, Clock::now() - start);
    if (!reply) {
      const std::string cause = worker.process().wait(deadline()).str();
      run.stop(Verdict::crash, "the worker died with " + cause, cause, worker.process().take_log());
      worker_.reset();
      return;
    }
    if (reply->status != Reply::Status::ok) {
      run.reject(*reply);
      if (run.outcome.ran_out_of_memory()) worker_.reset();  // What it took may never be given back.
      return;
    }
    run.accept(*reply);
  }
}

}  // namespace shapefuzz::targets
