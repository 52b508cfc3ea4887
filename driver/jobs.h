#pragma once

#include <functional>
#include <stop_token>

namespace shapefuzz::driver {

/// The cores that this process may run on.
int default_jobs();

/// Runs `job` on `count` threads, and `tick` on this one several times a second until they end. If any of them throws,
/// `stop` is requested, and the first exception is thrown again once all have ended.
void run_jobs(int count, std::stop_source& stop, const std::function<void()>& job,
              const std::function<void()>& tick = {});

}  // namespace shapefuzz::driver
