#include "ir/builder.h"

#include "ir/infer.h"

namespace shapefuzz {

Term::operator Operand() const { return builder_->graph().operand(id_); }

const Type& Term::type() const { return builder_->graph()[id_].type; }

DType Term::dtype() const { return builder_->graph()[id_].type.dtype; }

int Term::rank() const { return builder_->graph()[id_].type.rank(); }

Expr Term::dim(int axis) const {
  if (axis < -rank() || axis >= rank()) invalid("axis {} is out of range for rank {}", axis, rank());
  return builder_->graph()[id_].type.dims[axis < 0 ? axis + rank() : axis];
}

Term Term::apply(std::string_view op, OperandList operands) const { return (*builder_)(op, std::move(operands)); }

Term Term::to(DType target) const { return dtype() == target ? *this : (*this)("to", target); }

Term Term::reshape(const Dims& shape) const {
  return dims() == shape ? *this : (*this)("reshape", Operand::list(shape));
}

Term Term::expand(const Dims& shape) const { return dims() == shape ? *this : (*this)("expand", Operand::list(shape)); }

std::vector<Term> Builder::add(Node node) {
  if (const size_t position = nodes_->size(); position < previous_.size() && previous_[position].op == node.op) {
    node.results = previous_[position].results;
    node.sizes = previous_[position].sizes;
    node.expansion = previous_[position].expansion;
  }
  infer(*graph_, node);
  std::vector<Term> results;
  for (const ValueId id : node.results) results.push_back(term(id));
  nodes_->push_back(std::move(node));
  return results;
}

std::vector<Term> Builder::all(std::string_view op, OperandList operands) {
  return add(make_node(op, std::move(operands)));
}

}  // namespace shapefuzz
