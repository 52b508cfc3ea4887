#include "targets/transcript.h"

#include <algorithm>

#include "ir/error.h"

namespace shapefuzz::targets {
namespace {

Outcome raised(const Reply& reply) {
  constexpr size_t min_marker_length = 8;
  const std::string place = reply.where.empty() ? "" : " in " + reply.where;
  const std::string stretch = stable_stretch(reply.message);
  return {.verdict = Verdict::crash,
          .message = fmt::format("{}: {}", reply.type, reply.message),
          .detail = reply.traceback,
          .signature = fmt::format("{}{}: {}", reply.type, place, stable_words(reply.message)),
          .marker = stretch.size() < min_marker_length ? reply.type : stretch};
}

Outcome death(const ExitStatus& status, std::string log) {
  return {.verdict = Verdict::crash,
          .message = "the worker died with " + status.str(),
          .detail = std::move(log),
          .signature = status.str()};
}

/// Why a run without a failure shows nothing, or empty if it shows something.
std::string doubt(const Outcome& outcome, const Transcript& transcript, const Standard& standard) {
  if (standard.expected.empty()) return "the case has no calls";
  if (outcome.calls_judged == 0) return standard.expected.front().undecidable;
  if (outcome.coverage.bounded == 0 && outcome.coverage.elements > 0) return "no element of the results has a bound";
  const Reply& last = transcript.replies.back();
  if (last.compiled) return "";
  return last.message.empty() ? "the target ran the case without compiling any of it"
                              : "the target fell back to eager: " + last.message;
}

}  // namespace

void WorkerSlot::launch(const Command& command) {
  if (!worker_) worker_.emplace(command, target_->spec().memory_bytes);
}

std::string WorkerSlot::start(const Command& command) {
  if (!is_empty()) close();
  launch(command);
  ++lives_;
  try {
    return worker_->await_greeting(stop_);
  } catch (...) {
    close();
    throw;
  }
}

Transcript WorkerSlot::hear(const Request* request, size_t replies, Seconds timeout) {
  Transcript transcript;
  try {
    if (request != nullptr) {
      worker_.value().process().take_log();
      worker_->send(encode(*request), Deadline::after(timeout, stop_));
    }
    while (!transcript.is_complete(replies)) receive(transcript, timeout);
  } catch (const TimedOut&) {
    transcript.failure = lose(Verdict::hang, fmt::format("no answer within {:.3g} s", timeout.count()), "hang");
  } catch (const ProtocolError& error) {
    transcript.failure =
        lose(Verdict::crash, fmt::format("the worker's reply is malformed: {}", error.what()), "malformed reply");
  } catch (...) {
    worker_.reset();
    throw;
  }
  return transcript;
}

void WorkerSlot::receive(Transcript& transcript, Seconds timeout) {
  const Clock::time_point start = Clock::now();
  std::optional<Reply> reply = worker_.value().receive(Deadline::after(timeout, stop_));
  slowest_answer_ = std::max<Seconds>(slowest_answer_, Clock::now() - start);
  if (!reply) {
    const ExitStatus status = worker_->process().wait(Deadline::after(timeout, stop_));
    transcript.failure = death(status, worker_->process().take_log());
    worker_.reset();
  } else if (reply->status == Reply::Status::died) {
    transcript.failure = death(ExitStatus::from_shell(reply->exit), worker_->process().take_log());
    worker_->send(restart_message, Deadline::after(timeout, stop_));
    ++lives_;
  } else if (reply->status == Reply::Status::ok || reply->status >= Reply::Status::turn) {
    transcript.replies.push_back(std::move(*reply));
  } else if (reply->status == Reply::Status::usage) {
    throw UsageError(reply->message);
  } else if (reply->status == Reply::Status::unsupported || target_->is_refusal(*reply)) {
    transcript.failure = {.verdict = Verdict::unsupported, .message = reply->message};
    transcript.line = reply->line;
  } else {
    transcript.failure = raised(*reply);
    transcript.line = reply->line;
    if (transcript.failure->ran_out_of_memory()) worker_.reset();  // What it took may never be given back.
  }
}

Outcome WorkerSlot::lose(Verdict verdict, std::string message, std::string signature) {
  std::string log = worker_.value().process().take_log();
  worker_.reset();
  return {
      .verdict = verdict, .message = std::move(message), .detail = std::move(log), .signature = std::move(signature)};
}

Outcome judge(const Transcript& transcript, const Standard& standard) {
  Outcome tally;
  const auto conclude = [&](size_t call, Outcome outcome) {
    outcome.message = fmt::format("call {}: {}", call + 1, outcome.message);
    outcome.call = call;
    outcome.calls_judged = tally.calls_judged;
    outcome.coverage = tally.coverage;
    return outcome;
  };
  size_t call = 0;
  for (; call < transcript.replies.size(); ++call) {
    if (!standard.expected[call].undecidable.empty()) continue;
    ++tally.calls_judged;
    if (const std::optional<reference::Mismatch> mismatch = reference::compare(
            standard.graph(call), standard.expected[call], transcript.replies[call].values, tally.coverage))
      return conclude(call, {.verdict = Verdict::wrong,
                             .message = mismatch->message,
                             .signature = std::string(name_of(mismatch->kind)),
                             .mismatch = mismatch});
  }
  if (const std::optional<Outcome>& failure = transcript.failure;
      failure && (!failure->failed() || standard.known_valid || standard.expected[call].undecidable.empty()))
    return conclude(call, *failure);
  tally.message = doubt(tally, transcript, standard);
  if (!tally.message.empty()) tally.verdict = Verdict::inconclusive;
  return tally;
}

}  // namespace shapefuzz::targets
