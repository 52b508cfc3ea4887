#include "minimizer/helpers.h"

namespace shapefuzz::minimizer {

Helpers::Helpers(const Settings& settings) {
  for (int i = 0; i < settings.helpers; ++i) {
    threads_.emplace_back([this, start = settings.start_helper](const std::stop_token& stop) {
      try {
        serve(start(stop), stop);
      } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the search goes on without this one
      }
    });
  }
  forward_stop_.emplace(settings.stop, [this] {
    for (std::jthread& thread : threads_) thread.request_stop();
  });
}

void Helpers::serve(const Oracle& oracle, const std::stop_token& stop) {
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    ++waiting_;
    const bool has_task = offered_.wait(lock, stop, [&] { return !tasks_.empty(); });
    --waiting_;
    if (!has_task) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task(oracle);
  }
}

size_t Helpers::idle() const {
  const std::scoped_lock lock(mutex_);
  return waiting_ - tasks_.size();
}

void Helpers::offer(Fingerprint print, const Case& test) {
  const std::scoped_lock lock(mutex_);
  if (answers_.contains(print) || tasks_.size() == waiting_) return;
  answers_[print] = tasks_.emplace_back([test](const Oracle& oracle) { return oracle(test); }).get_future();
  offered_.notify_one();
}

std::optional<targets::Outcome> Helpers::take(Fingerprint print) {
  auto answer = answers_.extract(print);
  return answer ? std::optional(answer.mapped().get()) : std::nullopt;
}

}  // namespace shapefuzz::minimizer
