// Loss functions: a formula for each element or sample, then a reduction.
#include "ir/ops/formula.h"

namespace shapefuzz::ops {
namespace {

Term reduced(const Term& losses, const std::string& reduction) {
  if (reduction == "none") return losses;
  if (reduction != "mean" && reduction != "sum") invalid("\"{}\" is not a `reduction`", reduction);
  return losses(reduction);
}

Term error(Inference& in) {
  const DType dtype = in.compute_in(promoted(in, 0, 2));
  const Term x = converted(in, 0, dtype);
  return x - converted(in, 1, dtype);
}

void require_same_shape(Inference& in) {
  require_rank(in, 1, in.rank(0));
  for (int axis = 0; axis < in.rank(0); ++axis)
    in.require_equal(in.dims(0)[axis], in.dims(1)[axis], "the target must have the shape of the input");
}

void mse_loss(Inference& in) { in.result(reduced(error(in)("square"), in.text(2))); }

void l1_loss(Inference& in) { in.result(reduced(error(in)("abs"), in.text(2))); }

/// Half the square up to `edge`, and from there its tangent.
Term huber(const Term& size, double edge) {
  const Term near = size * 0.5 * size;
  const Term far = (size - (edge / 2)) * edge;
  return where(size("lt", edge), near, far);
}

void smooth_l1_loss(Inference& in) {
  const double beta = required_literal(in, 3);
  if (beta < 0) invalid("`beta` cannot be negative");
  const Term size = error(in)("abs");
  if (beta > 0 && !is_float(size.dtype())) invalid("is not defined for {}", name_of(size.dtype()));
  in.result(reduced(beta == 0 ? size : huber(size, beta) / beta, in.text(2)));
}

void huber_loss(Inference& in) {
  const double delta = required_literal(in, 3);
  if (delta <= 0) invalid("`delta` must be positive");
  in.result(reduced(huber(error(in)("abs"), delta), in.text(2)));
}

/// The weights are applied in place, so they change neither the shape nor the dtype.
Term weighted(Inference& in, const Term& losses) {
  if (!in.has(2)) return losses;
  in.require_broadcastable(in.dims(2), losses.dims());
  return (losses * in.term(2)).to(losses.dtype());
}

void binary_cross_entropy(Inference& in) {
  constexpr int least_logarithm = -100;
  require_same_dtype(in, 0, 1);
  require_same_shape(in);
  const Term x = in.term(0);
  const Term target = in.term(1);
  const Term if_true = target * x("log")("clamp", least_logarithm);
  const Term log_of_rest = (-x)("log1p")("clamp", least_logarithm);
  in.result(reduced(weighted(in, ((target - 1) * log_of_rest) - if_true), in.text(3)));
}

void binary_cross_entropy_with_logits(Inference& in) {
  require_same_shape(in);
  if (!is_float(in.dtype(1))) invalid("the target must be of a float dtype, not {}", name_of(in.dtype(1)));
  const Term x = in.term(0);
  const Term target = in.term(1);
  Term log_share = x("logsigmoid");
  if (in.has(4)) {
    in.require_broadcastable(in.dims(4), x.dims());
    log_share = (log_share * (((in.term(4) - 1) * target) + 1)).to(x.dtype());
  }
  const Term if_false = ((1 - target) * x).to(target.dtype());
  in.result(reduced(weighted(in, (if_false - log_share).to(target.dtype())), in.text(3)));
}

void kl_div(Inference& in) {
  if (!is_float(in.dtype(1))) invalid("the target must be of a float dtype, not {}", name_of(in.dtype(1)));
  const Term x = in.term(0);
  const Term target = in.term(1);
  const Term own = in.flag(3) ? target("exp") : target("xlogy", target);
  const Term losses = in.flag(3) ? own * (target - x) : own - (target * x);
  if (in.text(2) == "batchmean")
    in.result(losses("sum") / (x.rank() == 0 ? 1 : x.dim(0)));
  else
    in.result(reduced(losses, in.text(2)));
}

/// The losses of a classifier, whose operands are `input`, `target`, `weight`, `ignore_index` and `reduction`.
class Classification {
 public:
  Classification(Inference& in, const Term& log_shares)
      : in_(&in), log_shares_(log_shares), axis_(log_shares.rank() > 1 ? 1 : 0) {
    if (log_shares.rank() == 0) invalid("needs a tensor of rank 1 or more");
    if (!in.has(weight)) return;
    require_rank(in, weight, 1);
    in.require_equal(in.dims(weight)[0], classes(), "there must be a weight for each class");
  }

  /// The target holds a class for each sample.
  Term of_labels(double smoothing) const {
    const Term labels = checked_labels();
    const Term ignored = labels("eq", in_->operand(ignore_index));
    const Term index = labels("masked_fill", ignored, 0);
    // Looking up the weights is also what refuses a label that is not a class.
    const Term table = in_->has(weight) ? in_->term(weight) : in_->builder().full({classes()}, 1, log_shares_.dtype());
    const Term weights = table("index_select", 0, index.reshape({product(index.dims())}))
                             .reshape(index.dims())("masked_fill", ignored, 0);
    const auto total = [&](const Term& gains) {
      const Term losses = with_either_zero(-gains)("masked_fill", ignored, 0);
      if (in_->text(reduction) != "mean") return reduced(losses, in_->text(reduction));
      const Term sum = losses("sum");
      return sum / weights("sum");
    };
    const Term picked = log_shares_("gather", axis_, index("unsqueeze", axis_))("select", axis_, 0);
    const Term loss = total(picked * weights);
    if (smoothing == 0) return loss;
    const Term uniform = total(weighted_sum(log_shares_)) * smoothing / classes();
    return (loss * (1 - smoothing)) + uniform;
  }

  /// The target holds a probability for each class of each sample.
  Term of_probabilities(double smoothing) const {
    require_same_shape(*in_);
    if (in_->constant(ignore_index) >= 0) invalid("takes `ignore_index` only with labels");
    Term target = in_->term(1);
    if (smoothing > 0) {
      const Term floor = in_->builder().full({}, smoothing, DType::f64) / classes();
      target = (target * (1 - smoothing)) + floor.to(target.dtype());
    }
    return reduced(-weighted_sum(log_shares_ * target), in_->text(reduction));
  }

 private:
  static constexpr int weight = 2;
  static constexpr int ignore_index = 3;
  static constexpr int reduction = 4;

  Expr classes() const { return log_shares_.dim(axis_); }

  Term checked_labels() const {
    Term labels = in_->term(1);
    if (labels.dtype() != DType::i64 && (labels.dtype() != DType::u8 || log_shares_.rank() > 2))
      invalid("the labels must be i64, not {}", name_of(labels.dtype()));
    if (in_->has(weight)) require_same_dtype(*in_, 0, weight);
    if (log_shares_.rank() == 1 && labels.rank() == 1) labels = labels.reshape({});
    if (labels.rank() != log_shares_.rank() - 1) invalid("the labels must have rank {}", log_shares_.rank() - 1);
    for (int axis = 0; axis < labels.rank(); ++axis)
      in_->require_equal(labels.dim(axis), log_shares_.dim(axis == 0 ? 0 : axis + 1), "each sample must have a label");
    return labels.to(DType::i64);
  }

  Term weighted_sum(const Term& terms) const {
    Dims shape(terms.rank(), 1);
    shape[axis_] = classes();
    return (in_->has(weight) ? terms * in_->term(weight).reshape(shape) : terms)("sum", axis_);
  }

  Inference* in_;
  Term log_shares_;
  int axis_;  ///< Of the classes.
};

void nll_loss(Inference& in) { in.result(Classification(in, in.term(0)).of_labels(0)); }

void cross_entropy(Inference& in) {
  const double smoothing = required_literal(in, 5);
  if (smoothing < 0 || smoothing > 1) invalid("`label_smoothing` must be from 0 to 1, not {}", smoothing);
  const Classification loss(in, in.term(0)("log_softmax", in.rank(0) > 1 ? 1 : 0));
  in.result(is_float(in.dtype(1)) ? loss.of_probabilities(smoothing) : loss.of_labels(smoothing));
}

OpRecord loss(std::string_view name, std::vector<Param> options, void (*infer)(Inference&),
              DTypeSet dtypes = dtypes::floats) {
  options.insert(options.begin(), {tensor(), tensor("target")});
  return composite(Family::network, name, std::move(options), infer, dtypes, plain, functional(name));
}

}  // namespace

std::vector<OpRecord> losses() {
  const Param reduction = text("reduction") | std::string("mean");
  const Param weight = tensor("weight") | None{};
  const Param ignore_index = constant("ignore_index") | -100;
  return {
      loss("mse_loss", {reduction}, mse_loss),
      loss("l1_loss", {reduction}, l1_loss, dtypes::numbers),
      loss("smooth_l1_loss", {reduction, number("beta") | 1.0}, smooth_l1_loss, dtypes::numbers),
      loss("huber_loss", {reduction, number("delta") | 1.0}, huber_loss),
      loss("binary_cross_entropy", {weight, reduction}, binary_cross_entropy),
      loss("binary_cross_entropy_with_logits", {weight, reduction, tensor("pos_weight") | None{}},
           binary_cross_entropy_with_logits),
      loss("kl_div", {reduction, flag("log_target")}, kl_div),
      loss("nll_loss", {weight, ignore_index, reduction}, nll_loss),
      loss("cross_entropy", {weight, ignore_index, reduction, number("label_smoothing") | 0.0}, cross_entropy),
  };
}

}  // namespace shapefuzz::ops
