#include "driver/jobs.h"

#include <sched.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace shapefuzz::driver {

int default_jobs() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_jobs(int count, std::stop_source& stop, const std::function<void()>& job, const std::function<void()>& tick) {
  constexpr std::chrono::milliseconds tick_interval(100);
  std::mutex mutex;
  std::condition_variable ended;
  std::exception_ptr failure;
  int running = count;
  const auto guarded = [&](const std::function<void()>& work) {
    try {
      work();
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
      stop.request_stop();
    }
  };

  std::vector<std::jthread> threads(count);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      guarded(job);
      const std::scoped_lock lock(mutex);
      --running;
      ended.notify_one();
    });
  }
  for (std::unique_lock lock(mutex); !ended.wait_for(lock, tick_interval, [&] { return running == 0; }); lock.lock()) {
    lock.unlock();
    if (tick) guarded(tick);
  }
  threads.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace shapefuzz::driver
