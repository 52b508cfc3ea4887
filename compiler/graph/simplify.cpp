// Algebraic rules. Each gives exactly the node's value, or one within what its op allows.
#include <cmath>

#include "compiler/graph/passes.h"
#include "compiler/graph/rewriter.h"
#include "ir/ops/formula.h"

namespace shapefuzz::compiler {
namespace {

class Match : public NodeView {
 public:
  Match(Rewriter& rewriter, const Node& node) : NodeView(rewriter.builder().graph(), node), rewriter_(&rewriter) {}

  Builder& builder() const { return rewriter_->builder(); }
  Term term(const Operand& operand) const { return builder().term(operand.as<ValueId>()); }
  Term x() const { return term(operand(0)); }
  const Type& type() const { return graph()[node().results[0]].type; }
  /// Whether the first operand could stand for the result.
  bool keeps_type() const { return is_tensor(0) && x().type() == type(); }
  const Node* from(int param, std::string_view op) const { return rewriter_->producer(operand(param), op); }
  std::optional<double> number(int param) const { return is_tensor(param) ? std::nullopt : ops::literal(*this, param); }

  /// Of an integer, or an i64 tensor that is filled with one, if it is small enough that no arithmetic on two wraps.
  std::optional<Expr> integer(int param) const {
    const Node* filled = from(param, "full");
    const Operand& value = filled != nullptr && dtype(param) == DType::i64 ? filled->operands[1] : operand(param);
    if (!value.is<Expr>() || !Range{INT32_MIN, INT32_MAX}.contains(value.as<Expr>().range())) return std::nullopt;
    return value.as<Expr>();
  }

 private:
  Rewriter* rewriter_;
};

struct Rule {
  std::string_view name;
  std::string_view op;
  bool (*when)(const Match&);
  Term (*to)(const Match&);
};

Term first(const Match& m) { return m.x(); }

template <int neutral>
bool is_neutral(const Match& m) {
  return m.keeps_type() && m.number(1) == neutral;
}

bool on_integers(const Match& m) { return m.type().dtype == DType::i64 && m.integer(0) && m.integer(1); }

template <class Operation>
Term folded(const Match& m) {
  return m.builder().full(m.type().dims, Operation()(m.integer(0).value_or(0), m.integer(1).value_or(0)), DType::i64);
}

/// Only then is the reciprocal exact, in every float type.
bool divides_by_power_of_two(const Match& m) {
  int exponent = 0;
  return m.keeps_type() && std::abs(std::frexp(m.number(1).value_or(0), &exponent)) == 0.5 && std::abs(exponent) < 14;
}

/// The middle type must hold every value of the outer one.
bool casts_back(const Match& m) {
  const Node* inner = m.from(0, "to");
  if (inner == nullptr) return false;
  const DType own = m.type().dtype;
  return m.term(inner->operands[0]).dtype() == own && is_float(own) == is_float(m.dtype(0)) &&
         promote(own, m.dtype(0)) == m.dtype(0);
}

bool reduces_nothing(const Match& m) { return m.type().dtype == m.dtype(0) && ops::reduced_count(m, 1) == 1; }

Term reshaped(const Match& m) { return m.x().reshape(m.type().dims); }

const std::vector<Rule>& rules() {
  static const std::vector<Rule> all{
      {"fold-add", "add", on_integers, folded<std::plus<>>},
      {"fold-sub", "sub", on_integers, folded<std::minus<>>},
      {"fold-mul", "mul", on_integers, folded<std::multiplies<>>},
      // -0.0 + 0 is not -0.0.
      {"add-zero", "add", [](const Match& m) { return !is_float(m.dtype(0)) && is_neutral<0>(m); }, first},
      {"times-one", "mul", is_neutral<1>, first},
      {"power-one", "pow", is_neutral<1>, first},
      {"cube", "pow", is_neutral<3>, [](const Match& m) { return m.x() * m.x() * m.x(); }},
      {"exact-reciprocal", "div", divides_by_power_of_two,
       [](const Match& m) { return m.x() * (1 / m.number(1).value_or(1)); }},
      {"double-negation", "neg", [](const Match& m) { return m.from(0, "neg") != nullptr; },
       [](const Match& m) { return m.term(m.from(0, "neg")->operands[0]); }},
      {"relu-twice", "relu", [](const Match& m) { return m.from(0, "relu") != nullptr; }, first},
      {"cast-back", "to", casts_back, [](const Match& m) { return m.term(m.from(0, "to")->operands[0]); }},
      {"same-choice", "where",
       [](const Match& m) { return m.is_tensor(1) && m.operand(1) == m.operand(2) && m.value(1).type == m.type(); },
       [](const Match& m) { return m.term(m.operand(1)); }},
      {"max-of-one", "amax", reduces_nothing, reshaped},
      {"min-of-one", "amin", reduces_nothing, reshaped},
      {"cat-of-one", "cat", [](const Match& m) { return m.list(0).size() == 1; },
       [](const Match& m) { return m.term(m.list(0).front()); }},
  };
  return all;
}

}  // namespace

void simplify(Graph& graph, Rewrites& rewrites) {
  Rewriter rewriter(graph);
  rewriter.run([&](const Node& node) -> std::optional<Term> {
    // Replacing a node would lose the checks that it makes.
    if (!node.requirements.empty()) return std::nullopt;
    const Match match(rewriter, node);
    for (const Rule& rule : rules())
      if (rule.op == node.op->name && rule.when(match) && rewrites.allow(rule.name)) return rule.to(match);
    return std::nullopt;
  });
}

}  // namespace shapefuzz::compiler
