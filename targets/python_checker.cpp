#include "targets/python_checker.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/torch/build.h"
#include "targets/adapters/adapters.h"
#include "targets/python_standard.h"

namespace shapefuzz::targets {
namespace {

namespace fs = std::filesystem;

/// For what is not the compiler's work: imports, building the model, and running it in eager.
Seconds eager_timeout(const Target& target) {
  return std::max(target.spec().timeout.value_or(Seconds()), Seconds(600));
}

/// The user's code failed without any compiler.
struct FailsInEager : InvalidProgram {
  explicit FailsInEager(const Outcome& failure) : InvalidProgram(failure.message), traceback(failure.detail) {}

  std::string traceback;
};

bool same_values(const Reply& a, const Reply& b) {
  const auto bytes = [](const reference::Observation& observation) {
    const auto* number = std::get_if<Number>(&observation.value);
    return (number != nullptr ? HostTensor::from(number->dtype(), {}, {*number})
                              : std::get<HostTensor>(observation.value))
        .packed();
  };
  return std::ranges::equal(a.values, b.values, {}, bytes, bytes);
}

}  // namespace

bool is_python_case(const fs::path& path) { return path.extension() == ".py" || path.extension() == ".pt2"; }

Outcome PythonChecker::check(const fs::path& path) {
  try {
    return graphs_->target().source({}) ? check_code(path) : check_graphs(path);
  } catch (const FailsInEager& error) {
    return {.verdict = Verdict::invalid, .message = error.what(), .detail = error.traceback};
  } catch (const InvalidProgram& error) {
    return {.verdict = Verdict::invalid, .message = error.what()};
  } catch (const Unsupported& refusal) {
    return {.verdict = Verdict::unsupported, .message = refusal.what()};
  }
}

Outcome PythonChecker::check_code(const fs::path& path) {
  const Target& target = graphs_->target();
  const Transcript eager = run_eager(path);
  PythonStandard standard(*graphs_, eager);
  const Clock::time_point start = Clock::now();
  int ops = 0;
  try {
    for (const capture::Piece& piece : trace(path, false)) {
      standard.add(piece);
      ops = std::max(ops, piece.test.graph.op_count());
    }
  } catch (const Unsupported& refusal) {
    constexpr int ops_of_a_large_model = 600;
    standard.add_uncaptured(refusal.what());
    ops = ops_of_a_large_model;
  }

  const Seconds timeout = timeout_for(target, ops, Clock::now() - start);
  const Transcript compiled = target.compiles_source() ? ask(path, {}, timeout) : Transcript();
  if (compiled.replies.size() > eager.replies.size()) invalid("calls() gives another number of calls each time");
  Outcome outcome = standard.judge(target.compiles_source() ? compiled : eager);
  outcome.timeout_seconds = timeout.count();
  if (outcome.verdict != Verdict::wrong) return outcome;
  if (!std::ranges::equal(eager.replies, run_eager(path).replies, same_values))
    return {.verdict = Verdict::inconclusive,
            .message = "two eager runs of the case differ; seed whatever it draws its data from"};
  if (target.has_baseline()) note_third_opinion(outcome, standard.judge(eager));
  return outcome;
}

Outcome PythonChecker::check_graphs(const fs::path& path) {
  const std::vector<capture::Piece> pieces = capture(path);
  Outcome total{.verdict = Verdict::inconclusive, .message = "the case has no calls"};
  size_t first_call = 0;
  for (const capture::Piece& piece : pieces) {
    Outcome outcome = graphs_->check(piece.test);
    if (outcome.verdict == Verdict::invalid) fail<Unsupported>("the captured graph is invalid: {}", outcome.message);
    if (outcome.call && first_call > 0)
      outcome.message = fmt::format("in the graph that starts at call {}, {}", first_call + 1, outcome.message);
    outcome.calls_judged += total.calls_judged;
    outcome.coverage += total.coverage;
    outcome.judged_by(total.method, total.method_reason);
    outcome.opaque_ops.merge(total.opaque_ops);
    if (outcome.failed() || outcome.verdict == Verdict::unsupported) return outcome;
    if (total.verdict == Verdict::pass) {
      outcome.verdict = Verdict::pass;
      outcome.message.clear();
    }
    total = std::move(outcome);
    first_call += piece.test.calls.size();
  }
  return total;
}

std::vector<capture::Piece> PythonChecker::capture(const fs::path& path) {
  try {
    return trace(path, true);
  } catch (const Unsupported&) {
    run_eager(path);  // It throws if the fault is the case's own.
    throw;
  }
}

void PythonChecker::edit(const fs::path& path, std::string change, const fs::path& result) {
  ask(path, {.trace = result, .edit = std::move(change)}, eager_timeout(graphs_->target()));
}

Transcript PythonChecker::ask(const fs::path& path, Request request, Seconds timeout) {
  const Target& target = graphs_->target();
  if (!fs::is_regular_file(path)) invalid("cannot read {}: no such file", path.string());
  if (worker_.is_empty()) version_ = worker_.start(case_worker(target));
  if (const Case pinned{.graph = {}, .state = {}, .calls = {}, .options = target.spec().options};
      torch::is_exported(pinned) || torch::is_marked(pinned))
    throw UsageError("`export=true` and `dynamic=marked` are for .sf cases; a Python case exports or marks by itself");
  const Case settings = target.source({}) ? target.configured({}) : Case();
  request.source = torch::spell_file(settings).text;
  request.options = settings.options;
  request.file = fs::absolute(path);

  // The worker first says how many calls follow, and last that the case's process has ended.
  const int life = worker_.lives();
  const Transcript loaded = worker_.ask(request, 1, eager_timeout(target));
  Transcript calls;
  if (!loaded.failure)
    calls = worker_.listen(std::get<Number>(loaded.replies[0].values.at(0).value).integer(), timeout);
  if (!worker_.is_empty() && worker_.lives() == life) {
    const Transcript ended = worker_.listen(1, timeout);
    if (ended.failure && !calls.failure && !calls.replies.empty()) {
      calls.replies.pop_back();
      calls.failure = ended.failure;
    }
  }
  if (loaded.failure) throw FailsInEager(*loaded.failure);
  return calls;
}

Transcript PythonChecker::run_eager(const fs::path& path) {
  Transcript eager = ask(path, {.baseline = true}, eager_timeout(graphs_->target()));
  if (!eager.failure) return eager;
  eager.failure->message = fmt::format("call {} fails in eager: {}", eager.replies.size() + 1, eager.failure->message);
  throw FailsInEager(*eager.failure);
}

std::vector<capture::Piece> PythonChecker::trace(const fs::path& path, bool probe) {
  const ScratchDir folder;
  try {
    ask(path, {.trace = folder.path(), .probe = probe}, eager_timeout(graphs_->target()));
    return capture::read_pieces(folder.path());
  } catch (const InvalidProgram& error) {
    fail<Unsupported>("the case cannot be captured: {}", error.what());
  }
}

}  // namespace shapefuzz::targets
