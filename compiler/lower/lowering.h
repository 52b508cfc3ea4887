// What an op's lowering works with. The lowerings are in one file for each family of ops.
#pragma once

#include "compiler/lower/tensors.h"
#include "ir/op.h"

namespace shapefuzz::compiler {

class Lowering : public NodeView, public Emitter {
 public:
  Lowering(const Graph& graph, const Node& node, Program& program, const std::vector<Tensor>& values, bool shared)
      : NodeView(graph, node), Emitter(program), values_(&values), shared_(shared) {}

  /// A number comes as a tensor of rank 0.
  Tensor tensor(int param) const;
  const Tensor& tensor(ValueId id) const { return (*values_)[index_of(id)]; }
  /// In the node's compute dtype.
  Tensor converted(int param) { return cast(tensor(param), node().compute_dtype); }
  /// Whether the program can tell a view of the first operand from a copy.
  bool memory_is_observable() const { return shared_; }

  /// Checks the requirements on the node's data-dependent size, which the steps so far have bound.
  void size_is_bound();
  void result(Tensor tensor) { results_.push_back(std::move(tensor)); }
  const std::vector<Tensor>& results() const { return results_; }

 private:
  const std::vector<Tensor>* values_;
  bool shared_;
  std::vector<Tensor> results_;
};

/// Python's `//`.
Ref floor_divide(Body& b, Ref x, Ref y);

using Lowerings = OpTable<std::function<void(Lowering&)>>;

void add_pointwise(Lowerings& table);
void add_reductions(Lowerings& table);
void add_views(Lowerings& table);
void add_creation(Lowerings& table);
void add_indexing(Lowerings& table);
void add_linear_algebra(Lowerings& table);

}  // namespace shapefuzz::compiler
