#pragma once

#include <vector>

#include "ir/expr.h"

namespace shapefuzz::compiler {

/// Indexes the instructions of a kernel.
using Ref = int;

/// An integer that is linear in a kernel's variables. The coefficients depend on sizes alone, so the host computes
/// them once for each launch, and no kernel divides to find an address.
struct Affine {
  /// A loop's counter, or the i64 that an instruction computed.
  struct Variable {
    bool is_loop;
    int index;
    auto operator<=>(const Variable&) const = default;
  };
  struct Term {
    Variable variable;
    Expr stride;
    bool operator==(const Term&) const = default;
  };

  Expr offset{};
  std::vector<Term> terms{};  ///< Sorted by variable; no stride is the literal 0.

  static Affine loop(int index) { return {.terms = {{{true, index}, 1}}}; }
  static Affine computed(Ref ref) { return {.terms = {{{false, ref}, 1}}}; }

  Expr stride_of_loop(int index) const;
  bool is_indirect() const;

  template <class Replace>
  Affine substitute(Replace replace) const {
    Affine result{offset};
    for (const Term& term : terms) result = result + (replace(term.variable) * term.stride);
    return result;
  }

  friend Affine operator+(Affine a, const Affine& b);
  friend Affine operator*(Affine a, const Expr& scale);
  bool operator==(const Affine&) const = default;
};

/// One coordinate for each axis of a tensor.
using Index = std::vector<Affine>;

}  // namespace shapefuzz::compiler
