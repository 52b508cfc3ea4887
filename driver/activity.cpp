#include "driver/activity.h"

#include <array>
#include <atomic>

namespace shapefuzz::driver {
namespace {

std::atomic<double>& total_of(Activity activity) {
  static std::array<std::atomic<double>, 3> totals{};
  return totals.at(static_cast<size_t>(activity));
}

/// Books the time since the last change, and returns the activity that it went to.
std::optional<Activity> change_to(std::optional<Activity> next) {
  thread_local std::optional<Activity> current;
  thread_local targets::Seconds since{};
  const targets::Seconds now = targets::thread_cpu_time();
  if (current) total_of(*current) += (now - since).count();
  since = now;
  return std::exchange(current, next);
}

}  // namespace

Spending::Spending(Activity activity) : outer_(change_to(activity)) {}

Spending::~Spending() { change_to(outer_); }

targets::Seconds spent_on(Activity activity) { return targets::Seconds(total_of(activity).load()); }

}  // namespace shapefuzz::driver
