#pragma once

#include "reference/element.h"
#include "reference/profile.h"

namespace shapefuzz::reference {

/// The dot product of each row of `left` with each row of `right`, in row-major order. Rows have `depth` elements.
/// The bounds hold for every order of summation, with or without FMA.
void dot_products(std::span<const Element> left, std::span<const Element> right, int64_t depth, DType dtype,
                  const Profile& profile, std::span<Element> result);

}  // namespace shapefuzz::reference
