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

  bool operator==(const Trigger&) const = default;
};

/// Looks for triggers in a case, which must outlive it. It runs the reference at most once, and only if the case has
/// all the ops of some trigger.
class Survey {
 public:
  /// What some nodes have to show.
  struct Marks {
    std::set<std::string> ops;
    std::set<Trait> traits;
    std::set<DType> dtypes;

    void add(const Marks& more);
  };

  explicit Survey(const Case& test);

  /// For each top-level node, whether it belongs to a possible instance. Empty if there is none.
  std::vector<bool> sites_of(const Trigger& trigger);
  Marks of_all_nodes();

 private:
  void run_once();

  const Case* test_;
  Marks of_case_;
  std::vector<Marks> of_nodes_;
  bool has_run_ = false;
};

}  // namespace shapefuzz::minimizer
