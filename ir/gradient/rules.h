// What an op's gradient rule works with. The rules are in one file for each family of ops.
#pragma once

#include "ir/builder.h"
#include "ir/op.h"

namespace shapefuzz::gradient {

class Backward : public NodeView {
 public:
  using Sink = std::function<void(ValueId, const Term&)>;

  Backward(Builder& builder, const Node& node, Term seed, const std::vector<bool>& tracked, Sink sink)
      : NodeView(builder.graph(), node), builder_(&builder), seed_(seed), tracked_(&tracked), sink_(std::move(sink)) {}

  Builder& builder() const { return *builder_; }
  /// The gradient of the first result.
  const Term& g() const { return seed_; }
  Term result(int index = 0) const { return builder_->term(node().results[index]); }
  /// A number comes as a tensor of rank 0.
  Term term(int param) const;
  /// The first two operands, in the node's compute dtype.
  Term x() const { return term(0).to(node().compute_dtype); }
  Term y() const { return term(1).to(node().compute_dtype); }

  bool wants(ValueId id) const { return index_of(id) < tracked_->size() && (*tracked_)[index_of(id)]; }
  bool wants(int param) const { return is_tensor(param) && wants(operand(param).as<ValueId>()); }
  /// Sums `gradient` over the axes that the operand was broadcast along, and converts it to the operand's dtype.
  void give(ValueId id, const Term& gradient) const;
  void give(int param, const Term& gradient) const { give(operand(param).as<ValueId>(), gradient); }

 private:
  Builder* builder_;
  Term seed_;
  const std::vector<bool>* tracked_;
  Sink sink_;
};

using Rule = std::function<void(const Backward&)>;
using Rules = OpTable<Rule>;

void add_pointwise(Rules& table);
void add_reductions(Rules& table);
void add_losses(Rules& table);
void add_movement(Rules& table);
void add_scatter(Rules& table);
void add_network(Rules& table);

/// The gradient of one operand, computed only if it is wanted.
using Partial = Term (*)(const Backward&);
/// A rule from the partials of the first operands. Null stands for one that has no gradient.
Rule partials(std::vector<Partial> each);

/// Marks a formula that kernels write in different but equivalent ways, and so round differently.
inline Term loosely(const Term& formula) { return formula("approximate"); }
/// For a gradient whose formula may not be PyTorch's own: equivalent ones part ways at infinities and NaN.
Term loosely_where_finite(const Term& gradient, const Term& operand);
Term zeros_like(const Term& model);
/// The row-major position of each element.
Term positions(Builder& builder, const Dims& dims);
Term flat(const Term& tensor);

}  // namespace shapefuzz::gradient
