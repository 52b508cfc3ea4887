// Writing graphs in C++ as formulas: `(x * 0.5)("tanh") + 1`.
#pragma once

#include "ir/graph.h"

namespace shapefuzz {

class Builder;

/// A value of a graph that is being built. Applying an op to it adds a node.
class Term {
 public:
  Term(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  operator Operand() const;  // NOLINT(google-explicit-constructor)

  const Type& type() const;
  DType dtype() const;
  const Dims& dims() const { return type().dims; }
  /// A negative axis counts from the back.
  Expr dim(int axis) const;
  int rank() const;

  /// The first result of `op`, with this as its first operand.
  template <class... Operands>
  Term operator()(std::string_view op, const Operands&... rest) const {
    return apply(op, {*this, Operand(rest)...});
  }

  /// These three add no node if there is nothing to change.
  Term to(DType target) const;
  Term reshape(const Dims& shape) const;
  Term expand(const Dims& shape) const;

  Term apply(std::string_view op, OperandList operands) const;

 private:
  Builder* builder_;
  ValueId id_;
};

/// Appends checked nodes to a list. Every function throws InvalidProgram for a node that does not check.
class Builder {
 public:
  /// The nodes take over the results of like nodes in `previous`, so that building again gives the same ids.
  Builder(Graph& graph, std::vector<Node>& nodes, std::span<const Node> previous = {})
      : graph_(&graph), nodes_(&nodes), previous_(previous) {}

  Graph& graph() const { return *graph_; }
  Term term(ValueId id) { return {*this, id}; }

  /// Gives the node's results.
  std::vector<Term> add(Node node);
  std::vector<Term> all(std::string_view op, OperandList operands);
  Term operator()(std::string_view op, OperandList operands) { return all(op, std::move(operands)).front(); }

  Term full(const Dims& dims, Operand value, DType dtype) {
    return (*this)("full", {Operand::list(dims), std::move(value), dtype});
  }
  Term arange(const Expr& end, DType dtype = DType::i64) { return (*this)("arange", {end, dtype}); }

 private:
  Graph* graph_;
  std::vector<Node>* nodes_;
  std::span<const Node> previous_;
};

/// At least one side is a Term. The other may be a number or an Expr.
template <class A, class B>
concept HasTerm = std::same_as<A, Term> || std::same_as<B, Term>;

template <class A, class B>
Term apply_binary(std::string_view op, const A& a, const B& b) {
  if constexpr (std::same_as<A, Term>)
    return a.apply(op, {a, Operand(b)});
  else
    return b.apply(op, {Operand(a), b});
}

// clang-format off
template <class A, class B> requires HasTerm<A, B> Term operator+(const A& a, const B& b) { return apply_binary("add", a, b); }
template <class A, class B> requires HasTerm<A, B> Term operator-(const A& a, const B& b) { return apply_binary("sub", a, b); }
template <class A, class B> requires HasTerm<A, B> Term operator*(const A& a, const B& b) { return apply_binary("mul", a, b); }
template <class A, class B> requires HasTerm<A, B> Term operator/(const A& a, const B& b) { return apply_binary("div", a, b); }
// clang-format on
inline Term operator-(const Term& a) { return a("neg"); }

inline Term where(const Term& condition, const Operand& taken, const Operand& other) {
  return condition("where", taken, other);
}

}  // namespace shapefuzz
