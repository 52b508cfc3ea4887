// What ONNX's own forms are written with.
#pragma once

#include "fuzz/recipes/choices.h"
#include "ir/onnx/node.h"

namespace shapefuzz::fuzz {

inline constexpr DTypeSet usual_floats{DType::f16, DType::f32, DType::f64};

/// A node in the making, whose first input is given.
class Sketch {
 public:
  Sketch(Draft& draft, ValueId input);

  Draft& draft() const { return *draft_; }
  Random& random() const { return draft_->random(); }
  int64_t opset() const { return opset_; }
  DType dtype() const { return type_.dtype; }
  const Dims& dims() const { return type_.dims; }
  int rank() const { return type_.rank(); }

  int some_axis() const { return fuzz::some_axis(*draft_, rank()); }
  Shape shuffled_axes() const;
  Shape some_axes() const;
  Shape draws(size_t count, std::initializer_list<int64_t> choices) const;
  /// Dims that broadcast to `whole`.
  Dims part_of(const Dims& whole) const;

  void input(const std::optional<ValueId>& id) { inputs_.push_back(id ? Operand(*id) : None{}); }
  void integers(const Shape& values) { constant(DType::i64, {std::ssize(values)}, {values.begin(), values.end()}); }
  void constant(DType dtype, Shape shape, const std::vector<Number>& elements);
  /// An initializer more often than not, since most fusions look for one.
  void weight(const Dims& dims, bool positive = false);
  /// Into an axis of `length`, from either end. False if there can be none.
  bool indices(const Expr& length, const Dims& dims);
  void swap_inputs() { std::swap(inputs_[0], inputs_[1]); }
  /// Keeps the other inputs and the attributes, for a second node on the result of the first.
  void go_on() { inputs_[0] = draft_->nodes().back().results.front(); }

  void set(std::string name, Operand value) { attributes_.emplace_back(std::move(name), std::move(value)); }
  void maybe(std::string name, Operand value);
  void choose(std::string name, std::initializer_list<const char*> words);

  bool add(const char* op_type, size_t outputs = 1);

 private:
  Draft* draft_;
  Type type_;
  int64_t opset_;
  OperandList inputs_;
  onnx::Attributes attributes_;
};

struct Form {
  std::string_view name;
  bool (*add)(Sketch&);
  DTypeSet dtypes;
  int min_rank;  ///< From 3 up, it wants a batch of images.
  double weight = 1;
};

std::vector<Form> arithmetic_forms();
std::vector<Form> movement_forms();
std::vector<Form> network_forms();

}  // namespace shapefuzz::fuzz
