// Where the CPU time of a campaign goes, other than into checking cases.
#pragma once

#include "targets/process.h"

namespace shapefuzz::driver {

enum class Activity : uint8_t { reducing, explaining, confirming };

/// While it lives, the CPU time of this thread and of its workers counts toward the activity. Of nested ones only the
/// innermost counts.
class Spending {
 public:
  explicit Spending(Activity activity);
  Spending(const Spending&) = delete;
  Spending& operator=(const Spending&) = delete;
  ~Spending();

 private:
  std::optional<Activity> outer_;
};

/// By all threads since the program started, up to the latest start or end of a `Spending` in each.
targets::Seconds spent_on(Activity activity);

}  // namespace shapefuzz::driver
