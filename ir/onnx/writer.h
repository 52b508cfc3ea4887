#pragma once

#include "ir/builder.h"
#include "ir/case.h"
#include "ir/onnx/node.h"

namespace shapefuzz::onnx {

/// Appends checked ONNX nodes to a list, and the initializers that they need to a case.
class Writer {
 public:
  Writer(Case& test, std::vector<Node>& nodes, int64_t opset)
      : test_(&test), builder_(test.graph, nodes), opset_(opset) {}

  Builder& builder() { return builder_; }
  int64_t opset() const { return opset_; }

  /// Throws InvalidProgram or Unsupported for a node that does not check.
  std::vector<Term> all(std::string op_type, OperandList inputs, const Attributes& attributes, size_t outputs);
  Term operator()(std::string op_type, OperandList inputs, const Attributes& attributes = {}) {
    return all(std::move(op_type), std::move(inputs), attributes, 1).front();
  }

  Term constant(DType dtype, Shape shape, const std::vector<Number>& elements);
  Term cast(const Term& x, DType dtype);
  /// A tensor or a Python number, as a tensor of `dtype`.
  Term tensor(const Operand& given, DType dtype);
  /// A vector of i64, computed from the shapes of the inputs and of the tensors that have been shown.
  Term vector(const Dims& sizes);
  void show(ValueId tensor) { shown_.push_back(tensor); }

 private:
  Term size(const Expr& value);

  Case* test_;
  Builder builder_;
  int64_t opset_;
  std::vector<ValueId> shown_;
};

}  // namespace shapefuzz::onnx
