// The one record of each op, which the parser, checker, generator, minimizer and spellings all read.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "ir/error.h"
#include "ir/graph.h"

namespace shapefuzz {

class Inference;

struct Param {
  enum class Kind : uint8_t {
    tensor,
    tensors,
    optional_tensors,  ///< A list in which an item may be `none`.
    number,            ///< A Python scalar, literal or symbolic.
    numbers,
    value,     ///< A tensor or a number.
    size,      ///< An `int`, literal or symbolic.
    sizes,     ///< A list of them.
    constant,  ///< A literal `int`, such as an axis.
    constants,
    flag,
    dtype,
    text,
    varied,  ///< Of several forms, which the op's `infer` tells apart: `2` or `[2, 3]`, `1` or `"same"`.
  };

  std::string_view name;
  Kind kind;
  std::optional<Operand> fallback{};  ///< The default. A parameter accepts `none` if that is its default.

  Param operator|(Operand value) const { return {name, kind, std::move(value)}; }
};

std::string_view name_of(Param::Kind kind);

enum class Family : uint8_t { pointwise, reduction, view, creation, indexing, linear_algebra, network, control };

/// With `moves_data`, each element of the result is a copy of an element of the first operand, and which one does not
/// depend on that operand's values. That gives the op its gradient, and the generator what it knows of the result.
enum class Effect : uint8_t { computes, moves_data };

/// Python for a node. Each pattern refers to operands as `{0}`, `{1}`, ...; an empty one does not exist.
struct TorchSpellings {
  std::string function{};  ///< A name such as `torch.add`, called with the parameters in order, or a pattern.
  bool method = true;      ///< The op's own name is a method of its first operand, or `method_name` is.
  std::string_view method_name{};
  std::string_view symbol{};
  std::string_view symbol_in_place{};
  bool returns_list = false;  ///< Even when there is only one result.
};

struct OpRecord {
  std::string_view name;
  Family family;
  std::vector<Param> params;
  void (*infer)(Inference&);
  DTypeSet dtypes = dtypes::all;  ///< What the op can compute in.
  bool has_in_place = false;
  bool has_out = false;
  bool composite = false;  ///< Its `infer` builds an expansion, which serves wherever the op has no rule of its own.
  Effect effect = Effect::computes;
  int regions = 0;
  TorchSpellings torch{};
  int index = 0;  ///< In `all_ops()`.
};

std::span<const OpRecord> all_ops();
const OpRecord* find_op(std::string_view name);
/// For names in source code. An unknown one is a bug.
const OpRecord& op_named(std::string_view name);

/// Something that a component knows about each op: an evaluator, a lowering, a recipe.
template <class Entry>
class OpTable {
 public:
  void add(std::string_view op, Entry entry) { entries_[op_named(op).index] = std::move(entry); }
  void add(std::initializer_list<std::string_view> ops, const Entry& entry) {
    for (const std::string_view op : ops) add(op, entry);
  }
  /// Empty if the component has nothing for `op`.
  const Entry& operator[](const OpRecord& op) const { return entries_[op.index]; }

 private:
  std::vector<Entry> entries_ = std::vector<Entry>(all_ops().size());
};

/// Reads what is known of a node's operands before the program runs. Parameters are numbered as in the op's record.
class NodeView {
 public:
  NodeView(const Graph& graph, const Node& node) : graph_(&graph), node_(&node) {}

  const Graph& graph() const { return *graph_; }
  const Node& node() const { return *node_; }
  const Operand& operand(int param) const { return node_->operands[param]; }

  bool has(int param) const { return !operand(param).is<None>(); }
  bool is_tensor(int param) const { return operand(param).is<ValueId>() && value(param).type.is_tensor; }
  const Value& value(int param) const { return (*graph_)[operand(param).as<ValueId>()]; }
  const Dims& dims(int param) const { return value(param).type.dims; }
  int rank(int param) const { return value(param).type.rank(); }
  /// Of a tensor or a number, or the one that a dtype operand names.
  DType dtype(int param) const;
  std::vector<ValueId> list(int param) const;

  const Expr& size(int param) const { return operand(param).as<Expr>(); }
  Dims sizes(int param) const;
  int64_t constant(int param) const { return size(param).evaluate({}); }
  bool flag(int param) const { return operand(param).as<bool>(); }
  const std::string& text(int param) const { return operand(param).as<std::string>(); }
  /// Of the first result, or of the tensor that it is stored in.
  const Dims& result_dims() const;

  /// An axis of a tensor of `rank`, counted from the front. As in PyTorch, rank 0 accepts the axes of rank 1.
  int axis(int param, int rank) const;
  int axis(int param) const { return axis(param, rank(0)); }
  /// One axis or a list, without repeats.
  std::vector<int> axes(int param) const;
  /// For each axis of the first operand, whether `param` names it. `none` and `[]` name all.
  std::vector<bool> reduced_axes(int param) const;

 private:
  const Graph* graph_;
  const Node* node_;
};

}  // namespace shapefuzz
