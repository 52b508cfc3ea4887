// Random cases that are valid for every binding of their sizes, by construction.
#pragma once

#include "fuzz/steering.h"
#include "ir/case.h"
#include "targets/target.h"

namespace shapefuzz::fuzz {

struct GeneratorSettings {
  int ops = 10;
  DTypeSet dtypes = dtypes::all;  ///< Of data. Masks and indices have the dtypes that they must.
  std::vector<std::string> only;  ///< Names of ops; empty for all.
  std::optional<Case> from;       ///< Every case starts as this one, and gains `ops` more ops.
  targets::Appetite appetite;
  Steering steering;
};

/// The case depends on nothing but the arguments. Throws UsageError if the settings allow no graph.
Case generate(const GeneratorSettings& settings, uint64_t seed, uint64_t index);

/// `test` after a few edits to its nodes, inputs or calls. It is valid in every call, suits the target as a generated
/// case does, and depends on nothing but the arguments. If no edit of `test` is valid, it is a generated case.
Case mutate(const Case& test, const GeneratorSettings& settings, uint64_t seed);

/// Whether generated cases can have the op.
bool has_recipe(const OpRecord& op);

}  // namespace shapefuzz::fuzz
