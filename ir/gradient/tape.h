// A second copy of the forward pass, in the form that differentiation needs: no writes, and no composite op on the
// path of a gradient unless it has a rule of its own. Working on a copy leaves the program's own aliasing as it is.
#pragma once

#include <map>
#include <set>

#include "ir/gradient/rules.h"

namespace shapefuzz::gradient {

const Rules& rules();

class Tape {
 public:
  /// Values, each with its gradient.
  using Seeds = std::vector<std::pair<Term, Term>>;

  /// Appends to `nodes`. Gradients are tracked from `leaves`.
  Tape(Graph& graph, std::vector<Node>& nodes, const std::vector<ValueId>& leaves);

  void record(const Region& region);
  /// What a value of the original program holds at this point.
  Term read(ValueId original);
  Builder& builder() { return builder_; }
  bool tracks(ValueId copy) const { return index_of(copy) < tracked_.size() && tracked_[index_of(copy)]; }

  /// Appends the backward pass from `seeds`, and gives the gradient of each leaf.
  std::vector<Term> backward(const Seeds& seeds);

 private:
  /// For each value, the terms whose sum is its gradient.
  using Parts = std::map<ValueId, OperandList>;

  /// A tape for a region, which sees the values of `outer`.
  Tape(const Tape& outer, std::vector<Node>& nodes, std::vector<ValueId> leaves);

  void record(const Node& original);
  std::vector<Term> compute(const Node& original);
  std::vector<Term> emit(Node node);
  void loosen_gradients(Node& node);
  void allow_own_rounding(Node node, std::vector<Term>& results);
  void refuse_constants(const Node& node) const;
  std::vector<Term> unroll(const Node& loop);
  std::vector<Term> copy_branches(const Node& branch);
  Node with_current_operands(const Node& original);
  Term replay_views(ValueId view, const Term& root);
  void write(ValueId destination, const Term& value);
  void track(ValueId copy);
  Parts parts_from(const Seeds& seeds);
  std::optional<Term> total(const Parts& parts, ValueId id);
  void branch_backward(const Node& branch, const std::vector<std::optional<Term>>& gradients,
                       const Backward::Sink& sink);

  Graph* graph_;
  std::vector<Node>* nodes_;
  Builder builder_;
  size_t first_node_;
  std::vector<ValueId> leaves_;
  std::vector<bool> tracked_;             ///< Of the copies.
  std::map<ValueId, Operand> copies_;     ///< A value that is missing stands for itself.
  std::map<ValueId, const Node*> views_;  ///< The node that made each view.
  std::set<ValueId> written_;             ///< Storages.
  std::set<ValueId> unpromised_;          ///< Storages that PyTorch may have shared with others.
  OperandList latest_sizes_;              ///< The data-dependent sizes of the node that was emitted last.
  bool nested_ = false;
  bool is_expansion_ = false;
};

}  // namespace shapefuzz::gradient
