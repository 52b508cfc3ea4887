// A case at other sizes, larger ones too.
#pragma once

#include "minimizer/reductions.h"

namespace shapefuzz::minimizer {

/// A size that can change while the others stay: a symbol, or literal axes of the inputs that must change together.
struct Extent {
  struct Axis {
    ValueId input;
    int position;

    bool operator==(const Axis&) const = default;
  };

  std::string name;  ///< As Python reads it: `x0.shape[1]`, or an `int` argument.
  int64_t size = 0;
  std::optional<ValueId> symbol{};
  std::vector<Axis> axes{};
  bool in_operands = false;  ///< Size operands with the same value change too.
};

/// Those of `call`. Inner axes come first, since vector code and tiles are about them.
std::vector<Extent> extents_of(const Case& test, size_t call);

/// Tensors repeat their elements to grow, and keep the order of their axes in memory; an empty one grows from 1, 2, 3.
/// A symbol changes only in `call`. Throws InvalidProgram if it cannot be done.
void resize(Case& test, size_t call, const Extent& extent, int64_t size, Keep keep = Keep::front);

}  // namespace shapefuzz::minimizer
