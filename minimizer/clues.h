// What a failure says about where it comes from.
#pragma once

#include "minimizer/dataflow.h"
#include "targets/outcome.h"

namespace shapefuzz::minimizer {

/// The node on whose line the error arose, or else those whose op the error names.
Nodes accused_nodes(const Graph& graph, const targets::Outcome& outcome);

/// The output that is wrong, if it is an output.
std::optional<ValueId> wrong_output(const Graph& graph, const targets::Outcome& outcome);

/// All wrong values have one signature. What keeps the search on one of them is that the error can only move upstream.
class Lineage {
 public:
  Lineage(const Graph& graph, const targets::Outcome& outcome);

  bool is_in_gradient() const { return in_gradient_; }
  /// For each of the `observed()` values of a graph that has the same ids, whether it can show the same error.
  std::vector<bool> witnesses(const Graph& edited) const;

 private:
  std::vector<bool> strangers_;  ///< By value: computed, and not on the way to the error.
  bool in_gradient_ = false;
};

}  // namespace shapefuzz::minimizer
