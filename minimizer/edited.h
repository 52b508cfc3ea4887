// Making a valid program out of what an edit leaves.
#pragma once

#include "minimizer/minimize.h"

namespace shapefuzz::minimizer {

/// Brings the types of `edited` up to date, and removes what it no longer uses. Throws InvalidProgram.
void clean_up(Case& edited, const Case& parent, const Baseline& baseline);

/// Throws InvalidProgram unless every call can run.
void require_valid(const Case& test, const Baseline& baseline);

/// Whether the reference can build the backward pass, if there is one.
bool is_differentiable(const Case& test);

/// Checks the conditions on sizes without running anything, and throws InvalidProgram if one fails. Returns false if it
/// had to stop at a node whose sizes may depend on data.
bool check_sizes(const Case& test);

/// The case as it would be read back from its file, with its values named in order. It shares the data.
Case normalized(Case test);

/// What `make` gives, or nothing if it finds that there is no such program.
std::optional<Case> if_valid(const std::function<std::optional<Case>()>& make);

}  // namespace shapefuzz::minimizer
