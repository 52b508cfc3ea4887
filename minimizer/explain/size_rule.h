// The simple condition on one size under which a failure shows, found by asking about few sizes.
#pragma once

#include <map>

#include "minimizer/explain/lab.h"

namespace shapefuzz::minimizer {

/// `least <= n <= most`, and `n` is or is not a multiple of `modulus`.
struct SizeRule {
  int64_t least = 1;
  int64_t most = INT64_MAX;
  int64_t modulus = 1;
  bool is_multiple = true;

  bool holds(int64_t size) const { return least <= size && size <= most && (size % modulus == 0) == is_multiple; }
  /// In Python.
  std::string str(std::string_view size) const;
  bool operator==(const SizeRule&) const = default;
};

struct SizeFit {
  SizeRule rule;
  std::map<int64_t, bool> fails;  ///< Every size that was tried.
  std::vector<int64_t> fresh;     ///< Those of them that were tried after the rule was chosen, and agree with it.
};

/// The failure shows at the size `failing`, which is positive. Nothing if it shows at any size, or no simple rule
/// holds.
std::optional<SizeFit> fit_size_rule(int64_t failing, const std::function<Response(int64_t)>& try_size);

}  // namespace shapefuzz::minimizer
