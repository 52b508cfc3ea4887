// Subnormal numbers that a target may take for zero.
#pragma once

#include "reference/frame.h"

namespace shapefuzz::reference {

/// Allows for `flushes` values below the normal range having become zero on the way to each element.
void allow_flushing(const Tensor& tensor, int64_t flushes);

/// Flushing around one node: under a profile that asks for it, and always in products of bf16, whose instructions on
/// x86 and Arm know no subnormals.
class Flushing {
 public:
  /// Until `finish`, the frame shows the node operands that may have been flushed.
  Flushing(Frame& frame, const Node& node);
  void finish(std::span<const Tensor> results) const;

 private:
  Frame* frame_;
  int64_t flushes_ = 0;
  std::vector<std::pair<ValueId, Tensor>> replaced_;
};

}  // namespace shapefuzz::reference
