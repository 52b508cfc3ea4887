#pragma once

#include <array>

#include "ir/case.h"

namespace shapefuzz::minimizer {

/// How hard a case is to read, compared from the front. Every accepted candidate has a smaller one, so the search ends.
using Cost = std::array<int64_t, 13>;

Cost cost_of(const Case& test);

/// Whether every tensor holds zeros, ones or a count.
bool has_plain_values(const Case& test);

}  // namespace shapefuzz::minimizer
