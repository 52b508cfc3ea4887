// Checking nodes and giving their results types.
#pragma once

#include "ir/builder.h"
#include "ir/op.h"

namespace shapefuzz {

/// Checks `node`, and creates its results or updates those that it has. Throws InvalidProgram for what is wrong under
/// every binding; what is wrong under only some ends up in `node.requirements`.
void infer(Graph& graph, Node& node);

/// Checks a whole graph after an edit, and brings every type up to date.
void verify(Graph& graph);

/// Gives the inputs of a loop's body their types, which must be known before the body is checked.
void infer_region_inputs(Graph& graph, Node& node, Region& region);

/// A call can bind a size only if it is, by itself, a dimension of some input.
void require_exposed(const Graph& graph, ValueId size);

/// A node of the op `name` (`add`, `add_`), with defaults for the operands left out.
Node make_node(std::string_view name, OperandList operands);

/// What an op's `infer` function works with.
class Inference : public NodeView {
 public:
  struct Result {
    Type type;
    bool contiguous;
  };

  Inference(Graph& graph, Node& node);
  Inference(const Inference&) = delete;
  Inference& operator=(const Inference&) = delete;
  ~Inference() = default;

  void require_equal(const Expr& a, const Expr& b, std::string_view reason);
  void require_different(const Expr& a, const Expr& b, std::string_view reason);
  void require_at_most(const Expr& a, const Expr& b, std::string_view reason);
  /// `from` must broadcast to exactly `to`.
  void require_broadcastable(const Dims& from, const Dims& to);
  /// Sizes that differ as expressions must be equal when the program runs, unless one is the literal 1.
  Dims broadcast(const Dims& a, const Dims& b);

  /// A size that depends on data.
  Expr new_size(Range range);

  /// Sets what the operands are converted to, which must be among the op's dtypes. The default is the first one's.
  DType compute_in(DType dtype);

  /// A tensor with memory of its own. PyTorch lays it out like the operands, so it is contiguous if they all are.
  void result(DType dtype, Dims dims) { result(dtype, std::move(dims), operands_contiguous()); }
  void result(DType dtype, Dims dims, bool contiguous);
  void result(Type type) { results_.push_back({std::move(type), false}); }
  /// A tensor that has the dtype of the first operand, and may share its memory.
  void alias(Aliasing aliasing, Dims dims, bool contiguous);
  void set_aliasing(Aliasing aliasing) { node_->aliasing = aliasing; }
  bool operands_contiguous() const;

  // A composite op gives its results as Terms, and the nodes behind them become its expansion.
  Builder& builder() { return builder_; }
  Term term(int param) { return builder_.term(operand(param).as<ValueId>()); }
  std::vector<Term> terms(int param);
  /// It has memory of its own, even if `term` is an operand or a view of one.
  void result(const Term& term) { result(term, operands_contiguous()); }
  void result(const Term& term, bool contiguous);
  /// `term` is made from the first operand by views alone, or for `unpromised` by views and reshapes.
  void alias(Aliasing aliasing, const Term& term);

  /// Stores `value` into an operand, as a step of the expansion.
  void update(int param, const Term& value);

  /// Runs the op's `infer` and stores what it found in the graph.
  void run();

 private:
  void require(Requirement requirement, bool proven, bool refuted);
  bool cast_operands();
  void adopt_expansion();
  void check_destinations();
  void store_results();

  Graph* graph_;
  Node* node_;
  std::shared_ptr<const Region> previous_;
  Region expansion_;
  Builder builder_;
  std::vector<Result> results_;
  size_t sizes_used_ = 0;
  bool compute_dtype_set_ = false;
};

}  // namespace shapefuzz
