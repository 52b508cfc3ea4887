#pragma once

#include "ir/infer.h"
#include "ir/onnx/node.h"
#include "ir/shape.h"

namespace shapefuzz::onnx {

using Terms = std::vector<Term>;

/// The node that a rule expands. Inputs are named by position, attributes by name. Each accessor throws InvalidProgram
/// for what ONNX forbids, and Unsupported for what cannot be known before the program runs.
class Site {
 public:
  explicit Site(Inference& in);

  Inference& inference() const { return *in_; }
  Builder& builder() const { return in_->builder(); }
  int64_t opset() const { return call_->opset; }
  size_t output_count() const { return call_->outputs.size(); }
  int input_count() const { return input_count_; }

  bool has(int input) const { return input < input_count_ && in_->has(input); }
  Term operator[](int input);
  /// An input that must have the dtype of the input `like`.
  Term same(int input, int like = 0);
  /// All inputs, which must have one dtype.
  Terms variadic();
  /// An input of indices, as i64.
  Term indices(int input);

  bool knows(int input) { return graph()[(*this)[input].id()].elements != nullptr; }
  /// Of a vector, or with `least_rank` 0 also of a scalar.
  Dims sizes(int input, int least_rank = 1);
  Shape constants(int input);
  /// These two are of an input with a single element.
  Expr size(int input);
  double number(int input);
  std::vector<double> reals(int input);
  /// Later opsets turned some attributes into inputs. Nothing if the node has neither.
  std::optional<Dims> sizes(std::string_view attribute, int input);
  /// Counted from the front, without repeats.
  std::optional<std::vector<int>> axes(std::string_view attribute, int input, int rank);

  /// Null if the node does not have it.
  const Operand* attribute(std::string_view name);
  // An attribute without a fallback is required.
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  double real(std::string_view name, double fallback);
  std::string text(std::string_view name, std::string_view fallback);
  /// One of `allowed`, of which the first is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> allowed);
  /// Exactly as many as `fallback` has, unless that is empty.
  Shape integers(std::string_view name, Shape fallback);
  int axis(std::string_view name, std::optional<int64_t> fallback, int rank);
  DType dtype(std::string_view name, std::optional<DType> fallback = {});

  /// Whatever the rule has not looked at may change the node's meaning.
  void require_all_read() const;

 private:
  const Graph& graph() const { return in_->graph(); }
  const OperandList& elements(int input);

  Inference* in_;
  const OnnxCall* call_;
  int input_count_;
  std::vector<bool> read_;
};

int64_t literal(const Expr& value);
int wrap_axis(int64_t axis, int rank);

}  // namespace shapefuzz::onnx
