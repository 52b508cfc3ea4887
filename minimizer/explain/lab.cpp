#include "minimizer/explain/lab.h"

#include "ir/edit.h"
#include "ir/infer.h"
#include "minimizer/cut.h"
#include "minimizer/edited.h"

namespace shapefuzz::minimizer {

std::optional<Case> changed(const Case& test, const Change& change) {
  return if_valid([&] {
    Case variant = test;
    change(variant);
    remove_unused_inputs(variant);
    verify(variant.graph);
    rename_values(variant.graph);
    return variant;
  });
}

Change keeping(Nodes nodes) {
  return [nodes = std::move(nodes)](Case& test) { test = Cutter(test, {}, Constants::to_initializers).keep(nodes); };
}

Change setting(Options options) {
  return [options = std::move(options)](Case& test) {
    for (const auto& [key, value] : options) test.options[key] = value;
  };
}

Response Lab::run(const Change& change) {
  const std::optional<Case> variant = changed(test_, change);
  if (!variant) return Response::invalid;
  const Fingerprint print = fingerprint_(*variant);
  if (!responses_.contains(print)) responses_.emplace(print, ask(*variant));
  return responses_.at(print);
}

Response Lab::ask(const Case& variant) const {
  try {
    const targets::Outcome outcome = oracle_(variant);
    if (outcome.verdict == targets::Verdict::pass) return Response::passes;
    if (outcome.verdict == targets::Verdict::invalid) return Response::invalid;
    return outcome.fails_like(failure_) ? Response::fails_alike : Response::other;
  } catch (const UsageError&) {  // This release of the compiler lacks a setting.
    return Response::other;
  }
}

}  // namespace shapefuzz::minimizer
