// Printing expressions. Parts are ordered by their text, so that renumbering the symbols changes nothing.
#include <fmt/format.h>

#include <algorithm>

#include "ir/expr_terms.h"

namespace shapefuzz {
namespace {

using Kind = Expr::Atom::Kind;
using Namer = std::function<std::string(ValueId)>;

bool is_infix(const Expr::Atom& atom) { return atom.kind == Kind::floor_div || atom.kind == Kind::mod; }

std::string operand_text(const Expr& expr, const Namer& name) {
  return expr.constant() || expr.as_symbol() ? expr.str(name) : "(" + expr.str(name) + ")";
}

std::string atom_text(const Expr::Atom& atom, const Namer& name) {
  if (atom.kind == Kind::symbol) return name(atom.symbol);
  if (is_infix(atom))
    return operand_text(atom.lhs, name) + (atom.kind == Kind::mod ? " % " : " // ") + operand_text(atom.rhs, name);
  std::pair first{atom.lhs.constant().has_value(), atom.lhs.str(name)};
  std::pair second{atom.rhs.constant().has_value(), atom.rhs.str(name)};
  if (second < first) std::swap(first, second);
  return fmt::format("{}({}, {})", atom.kind == Kind::min ? "min" : "max", first.second, second.second);
}

uint64_t magnitude(int64_t value) { return value < 0 ? -static_cast<uint64_t>(value) : value; }

/// Without its sign.
std::string term_text(const Expr::Term& term, const Namer& name) {
  const bool alone = term.coefficient == 1 && term.factors.size() == 1;
  std::vector<std::string> factors;
  factors.reserve(term.factors.size() + 1);
  for (const Expr::Atom& atom : term.factors)
    factors.push_back(is_infix(atom) && !alone ? "(" + atom_text(atom, name) + ")" : atom_text(atom, name));
  std::ranges::sort(factors);
  if (magnitude(term.coefficient) != 1) factors.insert(factors.begin(), std::to_string(magnitude(term.coefficient)));
  return fmt::to_string(fmt::join(factors, " * "));
}

}  // namespace

std::string Expr::str(const Namer& name) const {
  if (!terms_) return std::to_string(constant_);
  std::vector<std::pair<bool, std::string>> parts;  // negative?, text
  for (const Term& term : terms()) parts.emplace_back(term.coefficient < 0, term_text(term, name));
  std::ranges::sort(parts);
  if (constant_ != 0) {
    const bool leads = constant_ > 0 && parts.front().first;  // "3 - n", not "-n + 3"
    parts.emplace(leads ? parts.begin() : parts.end(), constant_ < 0, std::to_string(magnitude(constant_)));
  }
  std::string text = (parts.front().first ? "-" : "") + parts.front().second;
  for (const auto& [negative, part] : std::span(parts).subspan(1)) text += (negative ? " - " : " + ") + part;
  return text;
}

}  // namespace shapefuzz
