// Python that compares what a program gave with what the reference allows.
#pragma once

#include "reports/program.h"

namespace shapefuzz::reports {

struct Comparison {
  std::string definitions;  ///< Lines that set `actual` and `expected`.
  std::string condition;    ///< True once the bug is fixed.
  std::string assertion;    ///< The same, in a method of the project's test class.
};

enum class Library : uint8_t { torch, numpy };

Comparison comparison_for(const Graph& graph, const reference::Mismatch& mismatch, const Program& program,
                          Library library);

}  // namespace shapefuzz::reports
