// Why a reduced case fails. Nothing is said that an experiment has not shown.
#pragma once

#include "minimizer/explain/blame.h"
#include "minimizer/explain/lab.h"

namespace shapefuzz::minimizer {

struct Statement {
  enum class Topic : uint8_t { stage, needs, sizes, nearest, source, workaround };

  Topic topic = Topic::stage;
  std::string claim{};
  std::string evidence{};
};

inline constexpr std::array<std::string_view, 6> topic_names{"stage",   "needs",  "sizes",
                                                             "nearest", "source", "workaround"};

inline std::string_view name_of(Statement::Topic topic) { return topic_names.at(static_cast<size_t>(topic)); }
/// For people.
std::string_view heading_of(Statement::Topic topic);

struct Explanation {
  std::vector<Statement> statements{};
  std::optional<Case> nearest_passing{};
};

/// `blame` may be empty. A workaround that is a setting is also tried on `original`,
/// unless that is large. If the oracle throws targets::Interrupted, what was shown until then is returned.
Explanation explain(Lab& lab, std::string_view target, const Blame& blame, const Case& original);

}  // namespace shapefuzz::minimizer
