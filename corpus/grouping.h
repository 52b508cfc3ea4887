// Which findings have one root cause. docs/findings.md gives the rules.
#pragma once

#include "corpus/finding.h"

namespace shapefuzz::corpus {

/// Whether the compiler raised the error at a place of its own, so that any failure with that signature is this bug.
bool is_named_by_error(const Finding& finding);

bool same_cause(const Finding& a, const Finding& b);

/// False while it is unconfirmed, and worth looking into again when it comes back.
bool is_settled(const Finding& finding);
/// Whether `fresh` would stand for their root cause better.
bool improves_on(const Finding& fresh, const Finding& known);

struct Swap {
  std::string op;
  std::string other;
};

/// The ways in which `fresh` would be `known` with another op in one place.
std::vector<Swap> swaps_toward(const Finding& fresh, const Finding& known);

}  // namespace shapefuzz::corpus
