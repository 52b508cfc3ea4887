// Random cases that are valid for every binding of their sizes, by construction.
#pragma once

#include "ir/case.h"
#include "targets/target.h"

namespace shapefuzz::fuzz {

struct GeneratorSettings {
  int ops = 10;
  DTypeSet dtypes = dtypes::all;  ///< Of data. Masks and indices have the dtypes that they must.
  std::vector<std::string> only;  ///< Names of ops; empty for all.
  std::optional<Case> from;       ///< Every case starts as this one, and gains `ops` more ops.
  targets::Appetite appetite;
};

/// The case depends on nothing but the arguments. Throws UsageError if the settings allow no graph.
Case generate(const GeneratorSettings& settings, uint64_t seed, uint64_t index);

bool has_recipe(const OpRecord& op);

}  // namespace shapefuzz::fuzz
