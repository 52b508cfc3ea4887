// What a worker did with one case, and the verdict on that.
#pragma once

#include "targets/outcome.h"
#include "targets/target.h"
#include "targets/worker.h"

namespace shapefuzz::targets {

struct Transcript {
  std::vector<Reply> replies{};      ///< Of the calls that finished.
  std::optional<Outcome> failure{};  ///< Why the next one did not: `crash`, `hang` or `unsupported`.
  int line = 0;                      ///< Of the source, if the failure names one.

  bool is_complete(size_t calls) const {
    return failure || replies.size() >= calls || (!replies.empty() && replies.back().last);
  }
};

/// Keeps one worker warm, and drops it when it dies, hangs or runs out of memory.
class WorkerSlot {
 public:
  WorkerSlot(const Target& target, std::stop_token stop) : target_(&target), stop_(std::move(stop)) {}

  bool is_empty() const { return !worker_ || !worker_->has_greeted(); }
  /// Lets a worker get ready while the caller does something else, so that `start` has less to wait for.
  void launch(const Command& command);
  /// Gives the version of its compiler. Throws Untestable if it does not start.
  std::string start(const Command& command);
  /// Goes up whenever a new process takes over, which has seen none of the earlier requests.
  int lives() const { return lives_; }
  void close() { worker_.reset(); }

  /// Waits up to `timeout` for each of `replies`. Throws UsageError for a bad option, and Interrupted.
  Transcript ask(const Request& request, size_t replies, Seconds timeout) { return hear(&request, replies, timeout); }
  /// For further replies to the last request.
  Transcript listen(size_t replies, Seconds timeout) { return hear(nullptr, replies, timeout); }

  Seconds slowest_answer() const { return slowest_answer_; }

 private:
  Transcript hear(const Request* request, size_t replies, Seconds timeout);
  void receive(Transcript& transcript, Seconds timeout);
  /// The outcome of a worker that is of no more use.
  Outcome lose(Verdict verdict, std::string message, std::string signature);

  const Target* target_;
  std::stop_token stop_;
  std::optional<Worker> worker_;
  int lives_ = 0;
  Seconds slowest_answer_{};
};

/// What the calls of a case are judged by.
struct Standard {
  std::function<const Graph&(size_t call)> graph;
  std::span<const reference::Expectation> expected;
  /// Without this, a failure in a call that the reference cannot decide may be the program's fault, and is let go.
  bool known_valid = false;
};

/// The first call that does not pass decides.
Outcome judge(const Transcript& transcript, const Standard& standard);

}  // namespace shapefuzz::targets
