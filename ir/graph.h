// A program: typed values, and the nodes that compute them in order.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/dtype.h"
#include "ir/expr.h"

namespace shapefuzz {

struct OnnxCall;
struct OpRecord;
struct Operand;
using OperandList = std::vector<Operand>;

/// A tensor, or a Python scalar: `int` (i64), `float` (f64) or `bool`.
struct Type {
  bool is_tensor = true;
  DType dtype = DType::f32;
  Dims dims{};
  Range range{};  ///< Of an `int`.

  static Type tensor(DType dtype, Dims dims) { return {.dtype = dtype, .dims = std::move(dims)}; }
  static Type scalar(DType dtype, Range range = {}) { return {.is_tensor = false, .dtype = dtype, .range = range}; }

  bool is_int() const { return !is_tensor && dtype == DType::i64; }
  int rank() const { return static_cast<int>(dims.size()); }
  bool operator==(const Type&) const = default;
};

enum class Device : uint8_t { cpu, cuda };

struct Value {
  std::string name{};
  Type type{};
  ValueId storage{};       ///< The first value that lives in this one's memory. Inputs with one storage may alias.
  bool contiguous = true;  ///< Known to be row-major under every binding.
  Device device = Device::cpu;
  bool is_parameter = false;  ///< Of state: a trainable parameter, not a buffer.
  bool requires_grad = false;
  /// Of a small tensor, if they are known before the program runs: ONNX passes shapes and axes as tensors.
  std::shared_ptr<const OperandList> elements{};
};

using None = std::monostate;

/// An `int` is always an Expr, be it a literal, a size or the result of `item`. Other values are named by ValueId.
struct Operand : std::variant<None, ValueId, Expr, double, bool, DType, std::string, OperandList> {
  using variant::variant;
  Operand(int value) : variant(Expr(value)) {}      // NOLINT(google-explicit-constructor)
  Operand(int64_t value) : variant(Expr(value)) {}  // NOLINT(google-explicit-constructor)

  template <class Items>
  static Operand list(const Items& items) {
    return OperandList(items.begin(), items.end());
  }

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(*this);
  }
  template <class T>
  const T& as() const {
    return std::get<T>(*this);
  }
  bool operator==(const Operand& other) const;
};

/// A condition on sizes that could be neither proven nor refuted, and so is checked in each call.
struct Requirement {
  enum class Relation : uint8_t { equal, different, at_most };

  Relation relation;
  Expr lhs;
  Expr rhs;
  std::string_view reason;

  bool holds(int64_t left, int64_t right) const;
  /// Throws InvalidProgram unless it holds for `symbols`.
  void enforce(std::span<const int64_t> symbols) const;
};

/// How a result relates to the memory of the first operand.
enum class Aliasing : uint8_t {
  fresh,
  view,
  unpromised,  ///< A view or a copy, as PyTorch sees fit.
};

/// How a node is written in Python. Compilers trace each way through different code.
enum class Spelling : uint8_t { function, method, symbol };

struct Node;

struct Region {
  std::vector<ValueId> inputs;
  std::vector<Node> nodes;
  std::vector<ValueId> outputs;
};

/// An op that has no record: all that is known is how it was called.
struct OpaqueCall {
  std::string name;                   ///< Under `torch.ops`, such as `aten.cumsum`.
  std::vector<std::string> keywords;  ///< The names of the last operands.
};

struct Node {
  const OpRecord* op = nullptr;
  OperandList operands{};      ///< One for each parameter of `op`.
  bool in_place = false;       ///< Stores into its first operand and has no results.
  std::vector<ValueId> out{};  ///< The `out=` form: it stores its results in these, and has none of its own.
  Spelling spelling = Spelling::function;
  std::vector<Region> regions{};
  std::optional<OpaqueCall> opaque{};
  std::shared_ptr<const OnnxCall> onnx{};  ///< Of a node that is one of ONNX's ops, be it opaque or not.
  int line = 0;                            ///< In the file that the node was read from; 0 if none.

  // Filled by type inference.
  std::vector<ValueId> results{};
  std::vector<ValueId> sizes{};    ///< The data-dependent sizes that this node defines.
  std::vector<ValueId> updates{};  ///< Operands that it writes to besides giving its results: running statistics.
  std::vector<Requirement> requirements{};
  /// Of a composite op: its meaning in other ops. Only the reference, the compiler and gradients look inside.
  std::shared_ptr<const Region> expansion{};
  bool wraps_itself = false;  ///< The expansion is the plain op with casts before it or updates after it.
  Aliasing aliasing = Aliasing::fresh;
  DType compute_dtype = DType::f32;  ///< What the operands are converted to.
  DType result_dtype = DType::f32;   ///< Of the first result; for an in-place node, before it is stored.

  /// As in `.sf` text: `add`, `add_`, `aten.cumsum`.
  std::string name() const;
  /// The tensors that an in-place or `out=` form stores into.
  std::vector<ValueId> destinations() const;
  /// Its destinations and its updates.
  std::vector<ValueId> written() const;
  /// It writes to some tensor, or is opaque with a name or an `out` operand that says so.
  bool may_write() const;
  /// Whether a requirement can be checked only once the node has computed its `sizes`.
  bool must_run_before(const Requirement& requirement) const;
};

struct Graph {
  /// Edits leave unused entries behind, so that ids stay stable. Adding one moves no other.
  std::deque<Value> values;
  std::vector<ValueId> sizes;  ///< Symbols that each call binds through the shapes of its inputs.
  std::vector<ValueId> state;  ///< Parameters and buffers: inputs that persist across calls.
  Region body;
  std::optional<DType> autocast;  ///< The whole graph runs under PyTorch's CPU autocast, which changes types.

  Value& operator[](ValueId id) { return values[index_of(id)]; }
  const Value& operator[](ValueId id) const { return values[index_of(id)]; }

  /// A value that owns its storage, and that nothing defines yet.
  ValueId add_value(Type type, std::string name = {});
  Expr symbol(ValueId id) const { return Expr::symbol(id, (*this)[id].type.range); }
  /// How a node refers to `id`.
  Operand operand(ValueId id) const { return (*this)[id].type.is_int() ? Operand(symbol(id)) : Operand(id); }

  std::vector<ValueId> inputs_and_state() const;
  /// The inputs and state that require gradients.
  std::vector<ValueId> differentiated() const;
  /// What a call is judged by: the outputs; the gradients, each named by its input; then the inputs and the state as
  /// the call leaves them.
  std::vector<ValueId> observed() const;
  /// Nested nodes included.
  int op_count() const;
};

/// Visits the values that an operand or a node reads, those in expressions and nested regions included.
void for_each_use(const Operand& operand, const std::function<void(ValueId)>& visit);
void for_each_use(const Node& node, const std::function<void(ValueId)>& visit);

/// Visits nodes in order, each before those nested in it.
void for_each_node(const Region& region, const std::function<void(const Node&)>& visit);
void for_each_node(Region& region, const std::function<void(Node&)>& visit);

}  // namespace shapefuzz
