#pragma once

#include "ir/graph.h"

namespace shapefuzz::minimizer {

/// Positions of top-level nodes.
using Nodes = std::vector<size_t>;

/// Which top-level nodes of a graph feed which.
class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  Nodes all() const;
  /// The values from outside it that a node reads, each once.
  const std::vector<ValueId>& operands(size_t node) const { return operands_[node]; }
  /// Nothing for an input, state or size.
  std::optional<size_t> producer(ValueId id) const { return producers_[index_of(id)]; }
  /// In order.
  const Nodes& readers(ValueId id) const { return readers_[index_of(id)]; }
  /// Whether any node writes to memory.
  bool writes() const { return !writers_.empty(); }

  /// In order, the nodes that `id` may depend on. Any write may reach it.
  Nodes upstream(ValueId id) const;

  /// `pool` by distance from `seeds`, along paths within `pool`: producers come before consumers, and those before
  /// nodes that only share an operand. Seeds that are in `pool` come first.
  Nodes nearest_first(const Nodes& pool, const Nodes& seeds) const;

  /// The position near the middle that the fewest computed values cross. Where that is one value, it dominates all
  /// that follows, as the residual stream between two layers does.
  size_t waist() const;

 private:
  const Graph* graph_;
  std::vector<std::vector<ValueId>> operands_;
  std::vector<std::optional<size_t>> producers_;
  std::vector<Nodes> readers_;
  Nodes writers_;
};

}  // namespace shapefuzz::minimizer
