#include <algorithm>

#include "reference/ops/families.h"

namespace shapefuzz::reference {
namespace {

using Row = std::span<Element>;

/// The first operand in the compute dtype, with its reduced axes last, so that each result has one row.
class Rows {
 public:
  explicit Rows(const Evaluation& op) {
    const Shape shape = op.tensor(0).shape();
    const std::vector<bool> reduced = op.reduced_axes(1);
    for (const bool last : {false, true}) {
      for (int axis = 0; axis < op.rank(0); ++axis) {
        if (reduced[axis] != last) continue;
        order_.push_back(axis);
        (last ? length_ : count_) *= shape[axis];
      }
    }
    elements_ =
        Tensor::dense(op.compute_dtype(), shape, op.read(0, op.compute_dtype(), shape)).permuted(order_).elements();
  }

  template <class Reduce>
  Elements reduce(Reduce reduce) {
    Elements results(count_);
    for (int64_t i = 0; i < count_; ++i) results[i] = reduce(row(i));
    return results;
  }

  /// `update` changes each row in place. The result has the axes of the operand.
  template <class Update>
  Elements transform(const Evaluation& op, Update update) {
    for (int64_t i = 0; i < count_; ++i) update(row(i));
    const Tensor result = Tensor::dense(op.compute_dtype(), op.result_shape(), Elements(elements_.size()));
    result.permuted(order_).assign(elements_);
    return std::move(result.storage->elements);
  }

 private:
  Row row(int64_t index) { return Row(elements_).subspan(index * length_, length_); }

  std::vector<int> order_;
  Elements elements_;
  int64_t count_ = 1;
  int64_t length_ = 1;
};

Interval sum_of(Row row, DType dtype) {
  Sum sum(working_dtype(dtype));
  for (const Element& element : row) sum.add(element.real());
  return sum.total();
}

void sum(Evaluation& op) {
  const DType dtype = op.compute_dtype();
  op.result(Rows(op).reduce([&](Row row) -> Element {
    if (is_float(dtype)) return round_outward(dtype, sum_of(row, dtype));
    Range total{0, 0};
    for (const Element& element : row) total = Integers(dtype).add(total, element.integer());
    return total;
  }));
}

void mean(Evaluation& op) {
  const Reals reals(op.compute_dtype(), op.frame().profile());
  op.result(Rows(op).reduce([&](Row row) {
    const Interval count = reals.working().constant(static_cast<double>(row.size()));
    return reals.div(sum_of(row, op.compute_dtype()), count);
  }));
}

enum class Extreme : uint8_t { largest, smallest };

template <Extreme which>
void extreme_value(Evaluation& op) {
  with_arithmetic(op, [&](const auto& arithmetic, auto set) {
    op.result(Rows(op).reduce([&](Row row) {
      auto best = set(row.front());
      for (const Element& element : row)
        best =
            which == Extreme::largest ? arithmetic.maximum(best, set(element)) : arithmetic.minimum(best, set(element));
      return best;
    }));
  });
}

/// Turns "smallest" into "largest". The complement cannot overflow, where the negation could.
Range mirrored(Range x) { return {~x.hi, ~x.lo}; }
Interval mirrored(Interval x) { return Reals::neg(x); }

/// The positions that can hold the first of the largest elements.
template <class Set>
Range possible_winners(const std::vector<Set>& row) {
  if constexpr (std::is_same_v<Set, Interval>) {
    const auto first = std::ranges::find_if_not(row, &Interval::is_ordered);
    if (first != row.end())
      return first->is_nan() ? Range{first - row.begin(), first - row.begin()} : Range{0, std::ssize(row) - 1};
  }
  const auto surest = std::ranges::max_element(row, {}, &Set::lo);
  Range winners{surest - row.begin(), surest - row.begin()};
  for (int64_t i = 0; i < std::ssize(row); ++i) {
    if (i < winners.lo && row[i].hi >= surest->lo) winners.lo = i;
    if (i > winners.hi && row[i].hi > surest->lo) winners.hi = i;
  }
  return winners;
}

template <Extreme which>
void extreme_position(Evaluation& op) {
  with_arithmetic(op, [&](const auto&, auto set) {
    op.result(Rows(op).reduce([&](Row row) {
      std::vector<decltype(set(Element()))> sets;
      for (const Element& element : row)
        sets.push_back(which == Extreme::largest ? set(element) : mirrored(set(element)));
      return possible_winners(sets);
    }));
  });
}

template <Extreme which>
void extreme_value_and_position(Evaluation& op) {
  extreme_value<which>(op);
  extreme_position<which>(op);
}

Evaluator logical(Range identity, Range (*combine)(Range, Range)) {
  return [=](Evaluation& op) {
    op.result(Rows(op).reduce([&](Row row) {
      Range result = identity;
      for (const Element& element : row) result = combine(result, truth(op.compute_dtype(), element));
      return result;
    }));
  };
}

/// Replaces each element by its distance from the row's peak, and returns the sum of their exponentials.
///
/// The result of a softmax does not depend on the peak, so ours can differ from the target's. Only the target's
/// rounding in the subtraction does, and an online softmax subtracts in steps whose lengths add up to the same.
Interval center(Row row, const Reals& reals, DType dtype) {
  Interval peak = Interval::exactly(-INFINITY);
  for (const Element& element : row) peak = Reals::maximum(peak, element.real());
  if (peak.is_ordered() && !peak.is_finite() && !peak.is_point()) peak = Interval::anything();
  Sum sum(working_dtype(dtype));
  for (Element& element : row) {
    const Interval distance = reals.sub(element.real(), peak.is_finite() ? Interval::exactly(peak.hi) : peak);
    element = reals.widen(distance, 1,
                          peak.is_finite() ? reals.widen({0, peak.hi - peak.lo}, 1).hi - (peak.hi - peak.lo) : 0);
    sum.add(reals.exp(element.real()));
  }
  return reals.rounded(sum.total());
}

template <bool logarithm>
void softmax(Evaluation& op) {
  // PyTorch's kernels for the half types round the steps as well as the result.
  const Reals reals(op.compute_dtype(), op.frame().profile());
  op.result(Rows(op).transform(op, [&](Row row) {
    const Interval total = center(row, reals, op.compute_dtype());
    for (Element& element : row) {
      const Interval x = element.real();
      element = logarithm ? reals.sub(x, reals.log(total)) : reals.div(reals.exp(x), total);
    }
  }));
}

}  // namespace

void add_reductions(Evaluators& table) {
  table.add("sum", sum);
  table.add("mean", mean);
  table.add("amax", extreme_value<Extreme::largest>);
  table.add("amin", extreme_value<Extreme::smallest>);
  table.add("argmax", extreme_position<Extreme::largest>);
  table.add("argmin", extreme_position<Extreme::smallest>);
  table.add("max", extreme_value_and_position<Extreme::largest>);
  table.add("min", extreme_value_and_position<Extreme::smallest>);
  table.add("any", logical(no, Integers::maximum));
  table.add("all", logical(yes, Integers::minimum));
  table.add("softmax", softmax<false>);
  table.add("log_softmax", softmax<true>);
}

}  // namespace shapefuzz::reference
