// Motifs that are written as formulas. A formula states the exact pattern, and its near misses come from `varied`.
#pragma once

#include "fuzz/draft.h"

namespace shapefuzz::fuzz {

/// What a formula draws its operands from. Every function throws InvalidProgram if there is none.
class Operands {
 public:
  Operands(Draft& draft, Builder& builder) : draft_(&draft), builder_(&builder) {}

  Draft& draft() const { return *draft_; }
  Random& random() const { return draft_->random(); }
  bool maybe(double share = 0.5) const { return random().chance(share); }

  Term some(DTypeSet dtypes, int min_rank = 0) const;
  Term tensor(DType dtype, const Dims& dims) const;
  Term like(const Term& x) const { return tensor(x.dtype(), x.dims()); }
  /// A new tensor. Fusions often look for a constant, so it may be state.
  Term weight(DType dtype, const Dims& dims) const;
  /// One that broadcasts along all but the last axis of `x`.
  Term bias(const Term& x) const { return weight(x.dtype(), {x.dim(-1)}); }

 private:
  Term found(std::optional<ValueId> id) const;

  Draft* draft_;
  Builder* builder_;
};

using Formula = std::function<Term(const Operands&)>;

/// Adds nothing unless the draft allows all of the formula's ops and has room for them. Gives the last result added.
std::optional<ValueId> add_formula(Draft& draft, const Formula& formula);

}  // namespace shapefuzz::fuzz
