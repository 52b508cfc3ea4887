// Keeping a campaign away from the bugs that it has found, and from what its target does not support.
#pragma once

#include <string>
#include <vector>

#include "ir/case.h"

namespace shapefuzz::fuzz {

/// A kind of node.
struct Step {
  std::string op;                 ///< As `Node::name` gives it: `add`, `add_`, `onnx.Pad`.
  DTypeSet dtypes = dtypes::all;  ///< What it computes in.
  std::string form{};             ///< Which operands are tensors, numbers or left out. If empty, any.
};

/// What the inputs of a case's calls are like.
struct Conditions {
  bool empty = false;
  bool non_finite = false;
  bool strided = false;
};

/// What a case must have, all of it, to fail in a known way.
struct Trigger {
  std::vector<Step> steps;
  Conditions conditions{};
  bool backward = false;
  bool autocast = false;
};

/// A snapshot: it is part of what a case depends on, so a campaign changes it only at fixed case counts.
struct Steering {
  std::vector<Trigger> avoided;
  /// The share of cases that are not steered, since a trigger may also cover bugs that have not been found.
  double leak = 0.05;
};

/// Of a minimized case, as its target saw it. It errs on the narrow side, since a duplicate costs little and a trigger
/// that is too wide hides other bugs.
Trigger trigger_of(const Case& reduced);

/// Whether `test`, as its target sees it, has all that `trigger` asks for.
bool pulls(const Case& test, const Trigger& trigger);

/// Follows a graph as it is built.
class Lookout {
 public:
  /// Keeps pointers into `triggers`.
  Lookout(std::span<const Trigger> triggers, bool backward, bool autocast);

  /// Takes note of `nodes`, which stand for the graph's node at `position`. False, with nothing noted, if they complete
  /// a trigger that no choice of inputs avoids.
  bool admit(const Graph& graph, std::span<const Node> nodes, size_t position);
  /// Of the nodes from `position` on.
  void forget(size_t position);
  /// What the inputs must not be like, given the nodes so far.
  Conditions forbidden() const;

 private:
  struct Sighting {
    const Step* step;
    size_t position;
  };

  bool is_complete(const Trigger& trigger) const;

  std::vector<const Trigger*> triggers_;
  std::vector<Sighting> sightings_;
};

}  // namespace shapefuzz::fuzz
