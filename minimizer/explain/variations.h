// Changes that each take one thing from a case. If the case then passes, its failure needs that thing.
#pragma once

#include "minimizer/explain/lab.h"

namespace shapefuzz::minimizer {

struct Variation {
  std::string need;       ///< "a transposed input x0"
  std::string condition;  ///< It follows "it passes": "with x0 contiguous".
  Change change;
  std::string workaround{};  ///< The change as a user would make it, if it keeps the program's meaning.
  bool of_options = false;   ///< It leaves the program alone, and so applies to any case.
};

/// For each thing that stands out in the lab's case. `compiled_by_torch` adds dynamic shapes.
std::vector<Variation> variations_of(const Lab& lab, bool compiled_by_torch);

/// Settings that turn off a part of Inductor, those that cost the least speed first.
std::vector<Variation> inductor_switches();

/// Changes that need no explaining, for a passing neighbor when no other variation gives one.
std::vector<Variation> blunt_variations(const Case& test);

}  // namespace shapefuzz::minimizer
