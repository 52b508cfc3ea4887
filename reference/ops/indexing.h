#pragma once

#include "reference/ops/families.h"

namespace shapefuzz::reference {

/// An index must be in range under every value that it may have. Throws InvalidProgram or Undecidable.
void check_index(Range index, int64_t length);

}  // namespace shapefuzz::reference
