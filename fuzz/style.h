// The weights of one case. Each case overdoes a few things and leaves others out, which reaches combinations that even
// weights make rare.
#pragma once

#include "fuzz/random.h"
#include "ir/op.h"
#include "targets/target.h"

namespace shapefuzz::fuzz {

class Style {
 public:
  Style(Random& random, const targets::Appetite& appetite);

  /// From 0 to 1, on top of the op's usual weight.
  double liking(const OpRecord& op) const;
  double weight(DType dtype) const;

  // Of the steps that build the graph, those that add:
  double motif_share;
  double control_share;

  double in_place_share;  ///< Of the ops that have that form.
  double slip_share;      ///< Of the nodes of a motif, those that depart from it.
  double symbolic_share;  ///< Of the numbers, those that change between calls.
  double literal_share;   ///< Of the inputs' dims.
  double state_share;     ///< Of the new tensors with literal dims, those that are parameters or buffers.
  double strided_share;   ///< Of the inputs.
  double special_share;   ///< Of the inputs, those that hold NaN, infinities and the ends of their dtype.
  double output_share;    ///< Of the values that are read, those that are returned as well.
  double vector_share;    ///< Of the sizes, those around the widths of vectors and tiles.

  /// If not 0, most dims are this. Equal dims let a rewrite that mixes up axes pass its own checks.
  int64_t common_dim;
  int64_t max_elements;  ///< Of a tensor in a call.
  bool has_large_call;   ///< One axis is long enough for threads and for reductions in chunks.

 private:
  bool specializes_;
  uint64_t salt_;
  DType favorite_;
};

}  // namespace shapefuzz::fuzz
