#include "compiler/loops/affine.h"

#include <algorithm>

namespace shapefuzz::compiler {
namespace {

Affine without_zeros(Affine a) {
  std::erase_if(a.terms, [](const Affine::Term& term) { return term.stride == 0; });
  return a;
}

}  // namespace

Expr Affine::stride_of_loop(int index) const {
  const auto found = std::ranges::find(terms, Variable{true, index}, &Term::variable);
  return found == terms.end() ? 0 : found->stride;
}

bool Affine::is_indirect() const {
  return std::ranges::any_of(terms, [](const Term& term) { return !term.variable.is_loop; });
}

Affine operator+(Affine a, const Affine& b) {
  a.offset = a.offset + b.offset;
  for (const Affine::Term& term : b.terms) {
    const auto place = std::ranges::lower_bound(a.terms, term.variable, {}, &Affine::Term::variable);
    if (place != a.terms.end() && place->variable == term.variable)
      place->stride = place->stride + term.stride;
    else
      a.terms.insert(place, term);
  }
  return without_zeros(std::move(a));
}

Affine operator*(Affine a, const Expr& scale) {
  a.offset = a.offset * scale;
  for (Affine::Term& term : a.terms) term.stride = term.stride * scale;
  return without_zeros(std::move(a));
}

}  // namespace shapefuzz::compiler
