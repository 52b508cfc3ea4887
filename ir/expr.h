// Symbolic integers: sizes, and the scalars that a program computes from them.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/range.h"

namespace shapefuzz {

/// Indexes `Graph::values`. The symbols of an expression are the graph's integer values.
enum class ValueId : int32_t {};

constexpr size_t index_of(ValueId id) { return static_cast<size_t>(id); }

/// A polynomial in normal form, so that equal polynomials compare equal. Its variables, called atoms, are symbols and
/// applications of `//`, `%`, `min` and `max`. A symbol carries its range, so no context is needed to reason about it.
/// Division rounds down, as in Python. Overflow and division by zero throw InvalidProgram.
class Expr {
 public:
  struct Atom;
  struct Term;

  Expr(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  static Expr symbol(ValueId id, Range range);

  std::optional<int64_t> constant() const { return terms_ ? std::nullopt : std::optional(constant_); }
  std::optional<ValueId> as_symbol() const;
  Range range() const;

  /// `symbols` is indexed by ValueId.
  int64_t evaluate(std::span<const int64_t> symbols) const { return terms_ ? evaluate_terms(symbols) : constant_; }
  Expr substitute(const std::function<Expr(ValueId)>& replacement) const;
  void for_each_symbol(const std::function<void(ValueId)>& visit) const;

  /// Valid both in `.sf` text and in Python.
  std::string str(const std::function<std::string(ValueId)>& name) const;

  friend Expr operator+(const Expr& a, const Expr& b);
  friend Expr operator*(const Expr& a, const Expr& b);
  friend Expr operator-(const Expr& a) { return a * -1; }
  friend Expr operator-(const Expr& a, const Expr& b) { return a + -b; }
  friend Expr floor_div(const Expr& a, const Expr& b);
  friend Expr mod(const Expr& a, const Expr& b);
  friend Expr min(const Expr& a, const Expr& b);
  friend Expr max(const Expr& a, const Expr& b);

  /// Whether `a <= b` under every binding. False means "not shown", not "greater".
  friend bool provably_at_most(const Expr& a, const Expr& b);

  /// Compares structure, for containers. It says nothing of magnitudes.
  friend std::strong_ordering compare(const Expr& a, const Expr& b);
  friend bool operator==(const Expr& a, const Expr& b) { return compare(a, b) == 0; }

 private:
  static Expr from_atom(Atom atom);
  static Expr from_terms(int64_t constant, std::vector<Term> terms);
  std::span<const Term> terms() const;
  int64_t evaluate_terms(std::span<const int64_t> symbols) const;
  bool provably_nonnegative(int depth) const;

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;  ///< Null for a constant.
};

using Dims = std::vector<Expr>;

Expr product(std::span<const Expr> factors);

}  // namespace shapefuzz
