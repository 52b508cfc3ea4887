// Proving inequalities between expressions: interval arithmetic, then case splits on `min`, `max` and `//`.
#include <algorithm>

#include "ir/error.h"
#include "ir/expr_terms.h"

namespace shapefuzz {
namespace {

using Kind = Expr::Atom::Kind;

constexpr Range unbounded;
constexpr int max_case_splits = 4;

bool is_infinite(int64_t end) { return end == unbounded.lo || end == unbounded.hi; }

int64_t saturating_mul(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t result = 0;
  if (!is_infinite(a) && !is_infinite(b) && !__builtin_mul_overflow(a, b, &result)) return result;
  return (a < 0) != (b < 0) ? unbounded.lo : unbounded.hi;
}

int64_t add_ends(int64_t a, int64_t b, int64_t infinity) {
  return a == infinity || b == infinity || __builtin_add_overflow(a, b, &a) ? infinity : a;
}

Range operator*(Range a, Range b) {
  const auto [lo, hi] = std::minmax(
      {saturating_mul(a.lo, b.lo), saturating_mul(a.lo, b.hi), saturating_mul(a.hi, b.lo), saturating_mul(a.hi, b.hi)});
  return {lo, hi};
}

}  // namespace

Range Expr::range() const {
  Range sum{constant_, constant_};
  for (const Term& term : terms()) {
    Range value{term.coefficient, term.coefficient};
    for (const Atom& atom : term.factors) value = value * atom.range;
    sum = {add_ends(sum.lo, value.lo, unbounded.lo), add_ends(sum.hi, value.hi, unbounded.hi)};
  }
  return sum;
}

bool Expr::provably_nonnegative(int depth) const {
  const Range bounds = range();
  if (bounds.lo >= 0) return true;
  if (bounds.hi < 0 || depth == max_case_splits) return false;

  // Only the last candidate is split at each level, which keeps the search to 2^depth leaves.
  for (size_t i = terms().size(); i-- > 0;) {
    const auto& [scale, factors] = terms()[i];
    const Atom& atom = factors.front();
    if (factors.size() != 1 || atom.kind == Kind::symbol || atom.kind == Kind::mod) continue;
    const Expr rest = *this - from_atom(atom) * scale;
    const auto holds = [&](const Expr& expr) { return expr.provably_nonnegative(depth + 1); };
    if (atom.kind == Kind::floor_div) {
      const int64_t divisor = atom.rhs.constant().value_or(0);
      if (divisor <= 0) continue;
      // a - (d - 1) <= d * (a // d) <= a
      return holds(rest * divisor + (scale > 0 ? atom.lhs - (divisor - 1) : atom.lhs) * scale + (divisor - 1));
    }
    const bool either_suffices = (atom.kind == Kind::max) == (scale > 0);
    const bool left = holds(rest + atom.lhs * scale);
    return left == either_suffices ? left : holds(rest + atom.rhs * scale);
  }
  return false;
}

bool provably_at_most(const Expr& a, const Expr& b) {
  const Range left = a.range();
  const Range right = b.range();
  if (left.hi <= right.lo) return true;
  if (left.lo > right.hi) return false;
  try {
    return (b - a).provably_nonnegative(0);
  } catch (const InvalidProgram&) {
    return false;  // The proof overflowed, which is no fault of the program.
  }
}

}  // namespace shapefuzz
