// What each ONNX op means in ATen ops, one file for each family, and the formulas that several families share.
#pragma once

#include <map>

#include "ir/limits.h"
#include "ir/onnx/rules/site.h"

namespace shapefuzz::onnx {

/// ONNX promises NaN only from IEEE arithmetic and from copying. Wherever another op's formula gives NaN, as that of
/// Relu, Max or Softmax may, implementations differ and the element is not judged.
enum class Nan : uint8_t { kept, open };

/// The outputs of an op, in ONNX's order.
struct Outputs : Terms {
  Outputs(const Term& only) : Terms{only} {}     // NOLINT(google-explicit-constructor)
  Outputs(Terms all) : Terms(std::move(all)) {}  // NOLINT(google-explicit-constructor)
};

struct Rule {
  std::function<Outputs(Site&)> expand;
  DTypeSet dtypes = dtypes::all;  ///< Of the first input.
  Nan nan = Nan::kept;
  std::vector<size_t> steering{};  ///< The inputs whose elements the rule wants to know.
  int64_t since = 1;               ///< The first opset in which the op has this meaning.
};

inline constexpr DTypeSet wide_numbers = dtypes::floats | DTypeSet{DType::i32, DType::i64};

using Rules = std::map<std::string_view, Rule>;

void add_elementwise(Rules& rules);
void add_shapes(Rules& rules);
void add_indexing(Rules& rules);
void add_reductions(Rules& rules);
void add_products(Rules& rules);
void add_windows(Rules& rules);
void add_resize(Rules& rules);
void add_networks(Rules& rules);
void add_attention(Rules& rules);
void add_recurrent(Rules& rules);
void add_quantization(Rules& rules);

/// `value`, but anything at all where `condition` holds.
Term undefined_where(const Term& condition, const Term& value);

/// The shape that two shapes broadcast to. Unlike in the IR, a symbolic size may turn out to be 1.
Dims broadcast_dims(Site& op, Dims a, Dims b);
/// `x` in a shape that the IR's own rule broadcasts to `dims`.
Term stretched(Site& op, Term x, const Dims& dims);
/// Terms that the IR's own rule broadcasts together.
Terms broadcast(Site& op, Terms terms);

Term vector_of(Builder& builder, const OperandList& elements, DType dtype);
/// The elements of a vector of integers, each as a size that depends on data.
Dims items_of(const Term& vector);
/// An input that must be a scalar, at rank 0. Runtimes also take a vector of one element.
Term scalar(const Term& x);
/// A vector laid along `axis` of a tensor of `rank`, or a single element.
Term along(const Term& vector, int axis, int rank);
inline Term joined(const Terms& parts, int axis) {
  return parts.front().builder()("cat", {Operand::list(parts), axis});
}
inline Term permuted(const Term& x, const std::vector<int>& order) { return x("permute", Operand::list(order)); }
Term moved(const Term& x, int from, int to);
inline Term from_front(const Term& index, const Expr& length) { return where(index("lt", 0), index + length, index); }
/// `x` with the elements that `indices` name, which may count from the end, in place of `axis`.
Term taken(const Term& x, int axis, const Term& indices);
/// `x` with copies of the single element `value` around it.
Term padded(const Term& x, int axis, const Expr& before, const Expr& after, const Term& value);
/// The axes from `first` up to `end`.
std::vector<int> axes_from(int first, int end);
Dims part_of(const Dims& dims, int first, int end);
void require_rank(const Term& x, int least, int most);

inline Expr ceil_div(const Expr& a, const Expr& b) { return floor_div(a + b - (provably_at_most(b, -1) ? -1 : 1), b); }
/// Every element of that dtype is at least this.
Operand lowest(DType dtype);
/// Integer division rounds toward zero.
Term quotient(const Term& a, const Operand& b);
/// Conv, for the ops that are defined by it.
Term convolved(Site& op, const Term& x, const Term& weight, const std::optional<Term>& bias);
Term matrix_product(Site& op, const Term& a, const Term& b);

}  // namespace shapefuzz::onnx
