// Which elements of an image each output reads. Convolution, pooling and resampling differ in what they do with them.
#pragma once

#include "ir/ops/structure.h"

namespace shapefuzz::ops::structure {

/// Both tensors have a row for each tap of the window, and a column for each output.
struct Taps {
  Term place;                  ///< In the spatial axes, taken as one. Always in range.
  std::optional<Term> weight;  ///< A factor, or a mask of the taps that are inside the image. None if all count fully.
  Dims image;
  Dims outputs;

  /// Along one axis of `length`. A tap at a coordinate outside it reads the nearest element.
  static Taps at(const Term& coordinates, const Expr& length, std::optional<Term> weight);
  /// Every combination of the taps that `of_axis` gives for each of `count` axes.
  static Taps across(int count, const std::function<Taps(int)>& of_axis);

  /// `x[..., image]` as `[..., tap, output]`, with no regard to `weight`.
  Term read(const Term& x) const;
  /// The same, with zeros where a mask rules a tap out.
  Term read_masked(const Term& x) const;
  /// The reverse: `base[..., image]` plus the `columns[..., tap, output]` that fall on each element.
  Term add_to(const Term& base, const Term& columns) const;
  /// `x[..., output]` with an axis for each of `outputs`.
  Term unflattened(const Term& x) const;
};

/// A window that moves along one axis in even steps.
struct Slide {
  Expr kernel;
  Expr stride;
  Expr padding;
  Expr dilation;
  Expr overhang = 0;  ///< More padding, after the image only.

  Expr span() const { return (dilation * (kernel - 1)) + 1; }
  /// How many windows fit `length`. With `ceil_mode` the last may overhang, if it starts before the far padding.
  Expr count(Inference& in, const Expr& length, bool ceil_mode = false) const;
  /// Of each tap of `count` windows, counted from the first element of the image.
  Term coordinates(Builder& builder, const Expr& count) const;
  Taps taps(Builder& builder, const Expr& length, const Expr& count) const;
};

/// One Slide for each entry of `kernel`, from the parameters with these numbers. Without a `dilation` it is 1.
std::vector<Slide> slides(Inference& in, const Dims& kernel, int stride, int padding, std::optional<int> dilation);

/// The last `count` dims of the first operand, which has channels before them and may have a batch before those.
Dims image_dims(Inference& in, int count);

/// Whether each coordinate is at least `first` and less than `end`.
Term within(const Term& coordinates, const Expr& first, const Expr& end);

}  // namespace shapefuzz::ops::structure
