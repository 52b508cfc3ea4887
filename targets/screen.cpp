#include "targets/screen.h"

#include <algorithm>

#include "ir/error.h"
#include "reference/estimate.h"
#include "targets/checker.h"
#include "targets/heavy.h"

namespace shapefuzz::targets {
namespace {

/// PyTorch keeps something of every compile, and a worker never unloads a kernel.
constexpr size_t max_cases_per_worker = 1000;
/// If this many cases all fail, the release does not bear batching.
constexpr size_t telling_batch_size = 16;

}  // namespace

struct Screen::Entry {
  Case test;
  std::vector<reference::Expectation> expected;
  Request request;
  Seconds timeout;
  Transcript transcript{};
  std::optional<Outcome> outcome{};

  void conclude() {
    outcome = judge(transcript, {.graph = [this](size_t) -> const Graph& { return test.graph; }, .expected = expected});
  }
};

/// Nothing for a case that needs more than one run, or has builds that a batch cannot share.
std::optional<Screen::Entry> Screen::admit(const Case& test) const {
  try {
    Case configured = target_->configured(test);
    if (test.calls.empty() || target_->slowness(configured) > 1 || !reference::opaque_values(test.graph).empty() ||
        is_heavy(configured))
      return std::nullopt;
    const Clock::time_point start = Clock::now();
    std::vector<reference::Expectation> expected = reference::expect(configured, target_->profile());
    // Giving up on a slow case loses the work of all the others.
    const Seconds timeout = 2 * timeout_for(*target_, test.graph.op_count(), Clock::now() - start);
    torch::Source source = target_->source(configured).value();
    if (!source.stored.empty()) return std::nullopt;
    Request request{.source = std::move(source.text), .options = torch::file_options(configured)};
    return Entry{std::move(configured), std::move(expected), std::move(request), timeout};
  } catch (const InvalidProgram&) {
    return std::nullopt;
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

std::vector<std::optional<Outcome>> Screen::run(std::span<const Case> tests) {
  std::vector<std::optional<Entry>> entries(tests.size());
  std::vector<Entry*> batch;
  for (size_t i = 0; is_available() && tests.size() > 1 && i < tests.size(); ++i)
    if (std::optional<Entry> entry = admit(tests[i])) batch.push_back(&entries[i].emplace(std::move(*entry)));
  try {
    run_batch(std::move(batch));
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the cases that did finish still count
  }
  std::vector<std::optional<Outcome>> outcomes;
  outcomes.reserve(entries.size());
  for (std::optional<Entry>& entry : entries) outcomes.push_back(entry ? std::move(entry->outcome) : std::nullopt);
  return outcomes;
}

void Screen::run_batch(std::vector<Entry*> batch) {
  if (!command_ || batch.size() < 2) return;
  if (worker_.is_empty() || served_ >= max_cases_per_worker) {
    worker_.start(*command_);
    served_ = 0;
  }
  served_ += batch.size();
  Request request;
  for (Entry* entry : batch) {
    entry->transcript = {};
    request.batch.push_back(entry->request);
  }
  follow(batch, request);
  const auto failed = [](const Entry* entry) { return entry->outcome && entry->outcome->failed(); };
  if (batch.size() >= telling_batch_size && std::ranges::all_of(batch, failed)) {
    command_.reset();
    worker_.close();
  }

  std::erase_if(batch, [](const Entry* entry) { return entry->outcome.has_value(); });
  const auto middle = batch.begin() + (std::ssize(batch) / 2);
  run_batch({batch.begin(), middle});
  run_batch({middle, batch.end()});
}

/// Hands each reply to the case whose turn it is, until the batch ends or its worker does.
void Screen::follow(const std::vector<Entry*>& batch, const Request& request) {
  Seconds whole{};
  for (const Entry* entry : batch) whole += entry->timeout;
  Entry* running = nullptr;
  bool building = false;
  const int life = worker_.lives();
  for (Transcript heard = worker_.ask(request, 1, whole);;
       heard = worker_.listen(1, running == nullptr || building ? whole : running->timeout)) {
    if (heard.failure) {
      if (running == nullptr || running->outcome) {  // It is the worker's own, not a case's.
        if (heard.failure->verdict == Verdict::unsupported) command_.reset();
        worker_.close();
      } else {
        running->transcript = std::move(heard);
        running->conclude();
      }
      if (worker_.is_empty() || worker_.lives() != life) return;
      continue;
    }
    Reply& reply = heard.replies.front();
    building = reply.status == Reply::Status::building;
    if (reply.status == Reply::Status::turn) {
      running = batch.at(reply.turn);
    } else if (!building) {
      if (running == nullptr || running->outcome) return;  // After the last case comes one more reply.
      running->transcript.replies.push_back(std::move(reply));
      if (running->transcript.is_complete(running->expected.size())) running->conclude();
    }
  }
}

}  // namespace shapefuzz::targets
