// The part of looking into a failure that grouping needs: a reduction, and the stage that is to blame.
#pragma once

#include "driver/dossier.h"

namespace shapefuzz::driver {

struct Examined {
  minimizer::Minimized reduced;
  corpus::Finding finding{};
  std::optional<std::string> known_as{};  ///< The known finding that has its root cause.
};

/// Reduces as far as a campaign can afford, and all the way if the case is to stand for its root cause. Each step gets
/// `time`. A failure that does not come back is left as it is. Throws targets::Interrupted only before it starts.
Examined examine(const Failure& failure, targets::Checker& checker, targets::Seconds time,
                 const std::function<std::vector<corpus::Finding>()>& known);

}  // namespace shapefuzz::driver
