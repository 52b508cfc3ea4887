// Call sequences for a finished graph.
#pragma once

#include "fuzz/data.h"
#include "fuzz/steering.h"
#include "fuzz/style.h"

namespace shapefuzz::fuzz {

inline constexpr int64_t usual_max_size = 130;
inline constexpr Range large_sizes{2500, 9000};
inline constexpr int64_t most_classes = 17;

/// Replaces the calls of `test`. For a target that does not specialize, each has a new shape, and sizes 0 and 1 are
/// among them. For one that does, a few cross its guards on purpose and the rest stay within them.
void plan_calls(Case& test, const Supplies& supplies, const targets::Appetite& appetite, const Style& style,
                Conditions forbidden, Random& random);

/// Gives `symbols` an upper estimate of each integer that `node` computes from data.
void estimate_integers(const Graph& graph, const Node& node, std::vector<int64_t>& symbols);

/// At least 1, since an empty tensor's other axes still make loops and strides.
double extent_of(const Dims& dims, std::span<const int64_t> symbols);

/// A scalar argument, from its place in a binding.
Number scalar_argument(DType dtype, int64_t bound);

}  // namespace shapefuzz::fuzz
