#pragma once

#include <doctest/doctest.h>

#include "fuzz/generator.h"
#include "ir/error.h"
#include "ir/text/text.h"

namespace shapefuzz {

/// A case from the text after its header line.
inline Case parse(const std::string& body) { return parse_case("shapefuzz 1\n" + body, "t.sf"); }

/// The message of the InvalidProgram that `action` throws, or nothing.
template <class Action>
std::string complaint(Action action) {
  try {
    action();
  } catch (const InvalidProgram& error) {
    return error.what();
  }
  return {};
}

inline Case generated(uint64_t index, int ops = 10, targets::Appetite appetite = {}) {
  fuzz::GeneratorSettings settings;
  settings.ops = ops;
  settings.appetite = std::move(appetite);
  return fuzz::generate(settings, 2027, index);
}

}  // namespace shapefuzz
