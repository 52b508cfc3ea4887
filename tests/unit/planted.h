// Planted failures, for the minimizer's tests.
#pragma once

#include <algorithm>
#include <set>

#include "minimizer/minimize.h"
#include "tests/unit/support.h"

namespace shapefuzz::minimizer {

using targets::Outcome;
using targets::Verdict;

inline Outcome crash(std::string signature = "planted") {
  return {.verdict = Verdict::crash, .signature = std::move(signature)};
}

inline bool holds(const Case& test, std::string_view op) {
  return std::ranges::any_of(test.graph.body.nodes, [&](const Node& node) { return node.name() == op; });
}

/// Also checks that every candidate is valid, and that only the result is asked about again.
inline Minimized reduce(const Case& test, const std::function<bool(const Case&)>& fails,
                        const Settings& settings = {}) {
  std::set<std::string> asked;
  std::set<std::string> repeated;
  Minimized reduced = minimize(
      test, crash(),
      [&](const Case& candidate) {
        if (!asked.insert(print_case(candidate)).second) repeated.insert(print_case(candidate));
        INFO(print_case(candidate));
        REQUIRE(complaint([&] { reference::expect(parse_case(print_case(candidate)), {}); }) == "");
        return fails(candidate) ? crash() : Outcome();
      },
      settings);
  repeated.erase(print_case(reduced.test));
  REQUIRE(repeated.empty());
  return reduced;
}

inline const HostTensor& first_input(const Case& test, size_t call) {
  return std::get<HostTensor>(test.calls[call][0]);
}

}  // namespace shapefuzz::minimizer
