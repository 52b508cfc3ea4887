#include "ir/onnx/writer.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/expr_terms.h"
#include "ir/onnx/convert.h"

namespace shapefuzz::onnx {

std::vector<Term> Writer::all(std::string op_type, OperandList inputs, const Attributes& attributes, size_t outputs) {
  const OnnxCall call{.op_type = std::move(op_type), .opset = opset_, .outputs = std::vector(outputs, true)};
  return builder_.add(make_node(call, std::move(inputs), attributes));
}

Term Writer::constant(DType dtype, Shape shape, const std::vector<Number>& elements) {
  return builder_.term(add_constant(*test_, HostTensor::from(dtype, std::move(shape), elements)));
}

Term Writer::cast(const Term& x, DType dtype) {
  return x.dtype() == dtype ? x : (*this)("Cast", {x}, {{"to", code_of(dtype)}});
}

Term Writer::tensor(const Operand& given, DType dtype) {
  if (given.is<ValueId>()) {
    const Term term = builder_.term(given.as<ValueId>());
    if (!term.type().is_tensor) throw Unsupported("ONNX has no Python numbers");
    return cast(term, dtype);
  }
  if (given.is<Expr>() && !given.as<Expr>().constant())
    return cast((*this)("Squeeze", {size(given.as<Expr>())}), dtype);
  const Number number = given.is<double>() ? Number(given.as<double>())
                        : given.is<bool>() ? Number(given.as<bool>())
                                           : Number(given.as<Expr>().evaluate({}));
  if (is_float(dtype)) return constant(dtype, {}, {number.real()});
  if (dtype == DType::boolean) return constant(dtype, {}, {number.real() != 0});
  return given.is<double>() ? cast(constant(DType::f64, {}, {number}), dtype) : constant(dtype, {}, {number.integer()});
}

Term Writer::vector(const Dims& sizes) {
  if (std::ranges::all_of(sizes, [](const Expr& each) { return each.constant().has_value(); })) {
    std::vector<Number> elements;
    for (const Expr& each : sizes) elements.emplace_back(each.evaluate({}));
    return constant(DType::i64, {std::ssize(sizes)}, elements);
  }
  OperandList parts;
  for (const Expr& each : sizes) parts.push_back(size(each));
  return parts.size() == 1 ? builder_.term(parts[0].as<ValueId>()) : (*this)("Concat", parts, {{"axis", 0}});
}

Term Writer::size(const Expr& value) {
  if (value.constant()) return vector({value});
  for (const std::vector<ValueId>* tensors : {&shown_, &test_->graph.body.inputs}) {
    for (const ValueId id : *tensors) {
      const Dims& dims = test_->graph[id].type.dims;
      if (const int64_t axis = std::ranges::find(dims, value) - dims.begin(); axis < std::ssize(dims)) {
        const Term shape = (*this)("Shape", {id});
        return (*this)("Gather", {shape, vector({axis})});
      }
    }
  }
  if (value.as_symbol()) return (*this)("Unsqueeze", {builder_.full({}, value, DType::i64), vector({0})});

  const auto apply = [&](const char* op_type, const Term& a, const Term& b) { return (*this)(op_type, {a, b}); };
  const auto of_atom = [&](const Expr::Atom& atom) {
    using Kind = Expr::Atom::Kind;
    if (atom.kind == Kind::symbol) return size(Expr::symbol(atom.symbol, atom.range));
    const Term a = size(atom.lhs);
    const Term b = size(atom.rhs);
    if (atom.kind != Kind::floor_div)
      return apply(atom.kind == Kind::mod ? "Mod" : atom.kind == Kind::min ? "Min" : "Max", a, b);
    // Div rounds toward zero.
    const bool agrees = provably_at_most(0, atom.lhs) && provably_at_most(1, atom.rhs);
    return apply("Div", agrees ? a : apply("Sub", a, apply("Mod", a, b)), b);
  };
  std::optional<Term> sum;
  if (const int64_t offset = Expr::Term::constant_of(value); offset != 0) sum = size(offset);
  for (const Expr::Term& term : Expr::Term::all_of(value)) {
    std::optional<Term> product;
    if (term.coefficient != 1) product = size(term.coefficient);
    for (const Expr::Atom& atom : term.factors)
      product = product ? apply("Mul", *product, of_atom(atom)) : of_atom(atom);
    sum = sum ? apply("Add", *sum, *product) : *product;
  }
  return *sum;
}

}  // namespace shapefuzz::onnx
