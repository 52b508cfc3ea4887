// One call in progress, and what an op's evaluator sees of it.
#pragma once

#include "ir/op.h"
#include "reference/profile.h"
#include "reference/tensor.h"

namespace shapefuzz::reference {

/// Runs nodes one at a time, so that the generator can look at each result before it goes on. The graph may grow.
class Frame {
 public:
  Frame(const Graph& graph, const Profile& profile) : graph_(&graph), profile_(profile) {}

  /// Gives a value to an input or a size.
  void bind(ValueId id, Tensor value);
  void bind(ValueId id, int64_t value);

  /// These throw InvalidProgram or Undecidable.
  void run(const Node& node);
  void run(const Region& region);

  const Tensor& operator[](ValueId id) const { return values_[index_of(id)]; }
  std::span<const int64_t> symbols() const { return symbols_; }
  const Profile& profile() const { return profile_; }

 private:
  void run_opaque(const Node& node);
  void store(const Node& node, const Tensor& destination, const Tensor& result);

  const Graph* graph_;
  Profile profile_;
  std::vector<Tensor> values_;
  std::vector<int64_t> symbols_;
};

class Evaluation : public NodeView {
 public:
  Evaluation(const Graph& graph, const Node& node, Frame& frame) : NodeView(graph, node), frame_(&frame) {}

  Frame& frame() const { return *frame_; }
  DType compute_dtype() const { return node().compute_dtype; }
  /// A number comes as a tensor of rank 0.
  Tensor tensor(int param) const;
  int64_t integer(int param) const { return size(param).evaluate(frame_->symbols()); }
  Shape result_shape() const;

  /// An operand in row-major order, converted to `dtype` and broadcast to `shape`.
  Elements read(int param, DType dtype, const Shape& shape) const;
  /// Converted to the compute dtype and broadcast to the result.
  Elements read(int param) const { return read(param, compute_dtype(), result_shape()); }
  /// A number that is about to be stored in `dtype`. PyTorch refuses one that does not fit.
  Element stored_number(int param, DType dtype) const;

  /// Gives a value to the node's data-dependent size.
  void bind_size(int64_t value);
  /// The next result, in row-major order.
  void result(Elements elements);
  void result(Tensor tensor) { results_.push_back(std::move(tensor)); }
  /// Gives the results of a composite op by running its expansion.
  void expand();
  /// A result that shares the storage of the first operand.
  void view(Layout layout);
  std::vector<Tensor>& results() { return results_; }

 private:
  Frame* frame_;
  std::vector<Tensor> results_;
};

using Evaluator = std::function<void(Evaluation&)>;

bool has_evaluator(const OpRecord& op);

}  // namespace shapefuzz::reference
