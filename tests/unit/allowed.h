#pragma once

#include <fmt/format.h>

#include "reference/compare.h"
#include "tests/unit/support.h"

namespace shapefuzz::reference {

/// What the last call allows for one observed value: `1` for a point, `0..1` for a range of integers, `?` for anything.
inline std::string allowed(const std::string& body, size_t index = 0) {
  const Expectation expected = expect(parse(body), {}).back();
  if (!expected.undecidable.empty()) return "undecidable";
  const Tensor& tensor = expected.observed[index];
  std::vector<std::string> items;
  for (const Element& element : tensor.elements()) {
    const Interval real = element.real();
    const Range integer = element.integer();
    if (is_float(tensor.dtype))
      items.push_back(real.is_anything() ? "?" : fmt::format("{:.4g}", real.hi));
    else
      items.push_back(integer.is_point() ? std::to_string(integer.lo) : fmt::format("{}..{}", integer.lo, integer.hi));
  }
  return fmt::to_string(fmt::join(items, " "));
}

}  // namespace shapefuzz::reference
