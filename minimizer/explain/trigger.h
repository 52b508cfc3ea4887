// What sets off a known bug, in terms that can be looked for in another case without asking the compiler.
#pragma once

#include <set>

#include "targets/outcome.h"

namespace shapefuzz::minimizer {

enum class Trait : uint8_t {
  // Of an op.
  empty,       ///< An operand or a result has no elements.
  not_finite,  ///< An operand holds a NaN or an infinity.
  strided,     ///< An operand is not contiguous.
  writes,      ///< It is in place, or has `out=`.
  // Of the case.
  aliased,
  gradient,
  several_calls,
};

/// The name under which the spellings of an op count as one: `add` for `add_` and `x + y` too.
std::string plain_name(const Node& node);

/// All that is left of a case after reduction, other than sizes and values.
struct Trigger {
  std::set<std::string> ops{};  ///< By `plain_name`.
  std::set<Trait> traits{};
  std::set<DType> dtypes{};  ///< Of the inputs, but for f32 and i64, toward which reduction goes.
  Options options{};
  std::string signature{};  ///< Of the failure that it gives.

  static Trigger of(const Case& reduced, const targets::Outcome& outcome);

  /// For each top-level node of `test`, whether it belongs to a possible instance. Empty if there is none. It runs
  /// the reference only on a case that has all the ops.
  std::vector<bool> sites_in(const Case& test) const;

  bool operator==(const Trigger&) const = default;
};

}  // namespace shapefuzz::minimizer
