// Resize, one axis at a time.
#include <algorithm>
#include <cmath>

#include "ir/onnx/rules/rules.h"

namespace shapefuzz::onnx {
namespace {

/// What becomes of one axis. Its scale is `numerator / denominator`, kept apart so that exact positions stay exact.
struct Stretch {
  int axis;
  Expr length;
  Operand numerator;
  Operand denominator = 1;
  double roi_start = 0;
  double roi_end = 1;
};

double literal_size(const Expr& size) {
  if (!size.constant()) throw Unsupported("it rounds a fraction of a symbolic size");
  return static_cast<double>(size.evaluate({}));
}

Expr scaled(const Expr& length, double scale, double rounding) {
  if (!(scale > 0 && scale <= limits::tensor_elements)) invalid("{} cannot be a scale", scale);
  // A multiple of this is applied to a symbolic size exactly.
  constexpr int64_t grain = 16;
  if (const double multiple = scale * grain; rounding == 0 && multiple == std::floor(multiple))
    return floor_div(length * static_cast<int64_t>(multiple), grain);
  return static_cast<int64_t>(std::floor((literal_size(length) * scale) + rounding));
}

std::vector<Stretch> stretches_of(Site& op) {
  const Term x = op[0];
  const std::vector<int> axes = op.axes("axes", 4, x.rank()).value_or(axes_from(0, x.rank()));
  const std::vector<double> scales = op.has(2) ? op.reals(2) : std::vector<double>();
  const Dims sizes = op.has(3) ? op.sizes(3) : Dims();
  if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != axes.size())
    invalid("needs either a scale or a size for each of {} axes", axes.size());
  const std::string policy = op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});

  std::vector<Stretch> stretches;
  std::vector<double> ratios;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr length = x.dim(axes[i]);
    stretches.push_back(sizes.empty() ? Stretch{axes[i], scaled(length, scales[i], 0), scales[i]}
                                      : Stretch{axes[i], sizes[i], sizes[i], length});
    if (policy != "stretch" && !sizes.empty()) ratios.push_back(literal_size(sizes[i]) / literal_size(length));
  }
  if (ratios.empty()) return stretches;
  const auto common = policy == "not_larger" ? std::ranges::min_element(ratios) : std::ranges::max_element(ratios);
  const Stretch leader = stretches[common - ratios.begin()];
  for (Stretch& each : stretches)
    each = {each.axis, scaled(x.dim(each.axis), *common, 0.5), leader.numerator, leader.denominator};
  return stretches;
}

class Resizer {
 public:
  explicit Resizer(Site& op)
      : op_(&op),
        mode_(op.choice("mode", {"nearest", "linear", "cubic"})),
        transform_(
            op.choice("coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                                         "align_corners", "asymmetric", "tf_crop_and_resize"})),
        rounding_(op.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_coefficient_(op.real("cubic_coeff_a", -0.75)),
        extrapolation_(op.real("extrapolation_value", 0)),
        antialias_(op.flag("antialias")),
        exclude_outside_(op.flag("exclude_outside")) {}

  Term run() const {
    Term x = (*op_)[0];
    if (mode_ != "nearest" && !is_float(x.dtype()))
      throw Unsupported("ONNX does not say how a blend of integers rounds");
    std::vector<Stretch> stretches = stretches_of(*op_);
    const std::vector<double> roi = op_->has(1) && op_->knows(1) ? op_->reals(1) : std::vector<double>();
    if (crops() && (roi.size() != 2 * stretches.size() || !op_->has(3)))
      throw Unsupported("cropping needs a known region and sizes");
    Term outside = op_->builder().full({}, false, DType::boolean);
    for (size_t i = 0; i < stretches.size(); ++i) {
      Stretch& stretch = stretches[i];
      if (crops()) std::tie(stretch.roi_start, stretch.roi_end) = std::pair(roi[i], roi[stretches.size() + i]);
      const Expr length = x.dim(stretch.axis);
      const bool unscaled = stretch.numerator == stretch.denominator || stretch.numerator == Operand(1.0);
      if (unscaled && stretch.roi_start == 0 && stretch.roi_end == 1) continue;
      const Term source = sources(stretch, length);
      if (crops())
        outside = outside("logical_or",
                          along(source("lt", 0)("logical_or", source("gt", length - 1)), stretch.axis, x.rank()));
      x = mode_ == "nearest" ? x("index_select", stretch.axis, nearest(source)("clamp", 0, length - 1).to(DType::i64))
                             : blended(x, stretch, source);
    }
    return crops() ? where(outside, op_->builder().full({}, extrapolation_, x.dtype()), x) : x;
  }

 private:
  bool crops() const { return transform_ == "tf_crop_and_resize"; }
  Term number(const Operand& value) const { return op_->builder().full({}, value, DType::f32); }

  /// Where in the input each element of the output lies.
  Term sources(const Stretch& stretch, const Expr& length) const {
    const Term index = op_->builder().arange(stretch.length, DType::f32);
    const auto unscaled = [&](const Term& position) { return position * stretch.denominator / stretch.numerator; };
    const Term exact_length = number(length) * stretch.numerator / stretch.denominator;
    const Term single = number(stretch.length)("eq", 1);
    if (transform_ == "asymmetric") return unscaled(index);
    if (transform_ == "align_corners") return where(single, 0, index * (length - 1) / (exact_length - 1));
    if (crops()) {
      const Term start = number(stretch.roi_start);
      const Term extent = stretch.roi_end - start;
      const Term offset =
          where(single, extent * (length - 1) / 2, index * extent * (length - 1) / (stretch.length - 1));
      return offset + (start * (length - 1));
    }
    const Term centered = unscaled(index + 0.5) - 0.5;
    if (transform_ == "half_pixel_symmetric")
      return centered + ((1 - (number(stretch.length) / exact_length)) * length / 2);
    return transform_ == "pytorch_half_pixel" ? where(single, 0, centered) : centered;
  }

  Term nearest(const Term& source) const {
    if (rounding_ == "round_prefer_floor") return (source - 0.5)("ceil");
    return rounding_ == "round_prefer_ceil" ? (source + 0.5)("floor") : source(rounding_);
  }

  Term weight_at(const Term& distance) const {
    if (mode_ == "linear") return (1 - distance)("relu");
    const Term& d = distance;
    const double a = cubic_coefficient_;
    const Term near = ((d * (a + 2)) - (a + 3)) * d * d + 1;
    const Term far = ((((d - 5) * d) + 8) * d - 4) * a;
    return where(d("le", 1), near, where(d("lt", 2), far, 0));
  }

  /// The filter is continuous, so it can weigh every element, and no position has to be rounded.
  Term blended(const Term& x, const Stretch& stretch, const Term& source) const {
    const Expr length = x.dim(stretch.axis);
    const Expr reach = antialias_ ? ceil_div(2 * length, max(stretch.length, 1)) + 1 : 3;
    const Term index =
        exclude_outside_ ? op_->builder().arange(length) : op_->builder().arange(length + (2 * reach)) - reach;
    Term distance = (index.to(DType::f32)("unsqueeze", 1) - source)("abs");
    if (antialias_) distance = distance * (number(stretch.numerator) / stretch.denominator)("clamp", None{}, 1);
    Term weights = weight_at(distance);
    if (antialias_ || exclude_outside_) weights = weights / weights("sum", 0);
    const Term rows = moved(x("index_select", stretch.axis, index("clamp", 0, length - 1)), stretch.axis, -1);
    return moved(rows("matmul", weights.to(x.dtype())), -1, stretch.axis);
  }

  Site* op_;
  std::string mode_;
  std::string transform_;
  std::string rounding_;
  double cubic_coefficient_;
  double extrapolation_;
  bool antialias_;
  bool exclude_outside_;
};

}  // namespace

void add_resize(Rules& rules) {
  rules["Resize"] = {
      .expand = [](Site& op) { return Resizer(op).run(); }, .nan = Nan::open, .steering = {1, 2, 3}, .since = 11};
}

}  // namespace shapefuzz::onnx
