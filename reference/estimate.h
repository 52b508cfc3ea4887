// What stands in for the bounds where they say too little. Unlike the bounds, neither estimate is a proof.
#pragma once

#include "reference/compare.h"

namespace shapefuzz::reference {

/// Of the state and of all calls.
int64_t element_total(const Case& test);

/// Each matmul multiplies the worst-case error, so over a deep model the bounds grow useless. Where they have, this
/// narrows `expected` to a multiple of the spread among runs that each pick random ends of the bounds before
/// every such op. Says whether it changed anything.
bool narrow_by_spread(const Case& test, const Profile& profile, std::span<Expectation> expected,
                      const Meddler& meddle = {});

/// Any values of the types and shapes that a target gave, in any aliasing.
Expectation anything_like(std::span<const Observation> values);

/// Narrows the elements of `expected` that are not tight to a tolerance around what a target's baseline gave: half the
/// digits of `coarsest`, the least precise float type that went into them.
void narrow_to_baseline(const Tensor& expected, const Observation& baseline, DType coarsest);
DType coarsest_float(const Graph& graph);

/// The results of opaque nodes, and what those may write to.
std::vector<ValueId> opaque_values(const Graph& graph);

/// The values that may depend on `sources`, indexed by ValueId.
std::vector<bool> dependents(const Graph& graph, std::span<const ValueId> sources);
/// The same for each of `graph.observed()`. A gradient may depend on anything.
std::vector<bool> observed_dependents(const Graph& graph, std::span<const ValueId> sources);

/// Forgets the values of `inputs`, as if each call could be given any.
Meddler forgetting(std::vector<ValueId> inputs);

}  // namespace shapefuzz::reference
