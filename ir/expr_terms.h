// The parts of an Expr, for the files that implement it.
#pragma once

#include "ir/expr.h"

namespace shapefuzz {

struct Expr::Atom {
  enum class Kind : uint8_t { symbol, floor_div, mod, min, max };

  Kind kind = Kind::symbol;
  ValueId symbol{};
  Range range{};
  Expr lhs{};
  Expr rhs{};
};

struct Expr::Term {
  int64_t coefficient = 1;
  std::vector<Atom> factors;  ///< Sorted, never empty.

  /// An expression is the sum of its terms and its constant.
  static std::span<const Term> all_of(const Expr& expr) { return expr.terms(); }
  static int64_t constant_of(const Expr& expr) { return expr.constant_; }
};

}  // namespace shapefuzz
