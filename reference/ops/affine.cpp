// Matrix products with an addend. BLAS may start each sum from the addend and may scale either factor first, so these
// ops round in ways that the steps of their expansions do not.
#include <algorithm>

#include "reference/ops/families.h"
#include "reference/ops/rows.h"

namespace shapefuzz::reference {
namespace {

/// A bound on the size of some numbers, and whether all are whole, which keeps small sums of them exact.
struct Size {
  double bound = 0;
  bool whole = true;

  static Size of(Interval x) { return {x.magnitude(), x.is_point() && x.lo == std::floor(x.lo)}; }
  Size operator*(Size other) const { return {bound * other.bound, whole && other.whole}; }
  Size operator+(Size other) const { return {bound + other.bound, whole && other.whole}; }
};

/// The Euclidean lengths along `axis`, in row-major order. Two of them bound the terms of a dot product together.
std::vector<Size> lengths(const Tensor& tensor, int axis) {
  std::vector<bool> reduced(tensor.layout.rank());
  reduced.end()[axis] = true;
  std::vector<Size> all;
  Rows(tensor, reduced).for_each([&](Row row) {
    Size squares;
    for (const Element& element : row) squares = squares + (Size::of(element.real()) * Size::of(element.real()));
    all.push_back({std::sqrt(squares.bound), squares.whole});
  });
  return all;
}

struct Affine {
  std::vector<Size> rows;
  std::vector<Size> columns;
  int64_t batches = 1;
  int64_t depth = 0;
  Elements addend;
  Size beta{1};
  Size alpha{1};

  /// Widens the result of the op's expansion.
  void allow_any_order(Evaluation& op) const {
    const DType dtype = op.compute_dtype();
    const Reals reals(dtype, op.frame().profile());
    const DTypeInfo& format = info(working_dtype(dtype));
    const double whole_numbers_end = std::ldexp(1.0, format.precision);
    const double overflow = std::ldexp(1.0, format.max_exponent);
    Elements& results = op.results().front().storage->elements;
    for (size_t i = 0; i < results.size(); ++i) {
      const size_t width = columns.size() / batches;
      const size_t batch = i / (results.size() / batches);
      const Size row = rows[i / width];
      const Size column = columns[(batch * width) + (i % width)];
      Size terms = row * column * alpha;
      if (alpha.bound > 1 && std::max(row.bound, column.bound) * alpha.bound >= overflow) terms.bound = INFINITY;
      if (beta.bound != 0) terms = terms + (Size::of(addend[i].real()) * beta);
      if (terms.whole && terms.bound < whole_numbers_end) continue;
      // A factor that is scaled first can underflow, and then errs as one of the least normal size would.
      const double floor = alpha.whole ? 0 : std::ldexp(std::max(row.bound, column.bound), 1 - format.max_exponent);
      const double loss = (terms.bound + floor) * static_cast<double>(depth + 2) / whole_numbers_end;
      const Interval result = results[i].real();
      if (terms.bound < overflow)
        results[i] = reals.widen(result, 0, loss);
      else if (!result.is_nan())
        results[i] = Interval::anything();
    }
  }
};

void multiply_and_add(Evaluation& op) {
  op.expand();
  if (!is_float(op.compute_dtype())) return;
  const auto scale = [&](int param) { return Size::of(op.read(param, DType::f64, {}).front().real()); };
  const Tensor left = op.tensor(1);
  const Affine affine{.rows = lengths(left, -1),
                      .columns = lengths(op.tensor(2), -2),
                      .batches = op.rank(1) == 3 ? left.shape().front() : 1,
                      .depth = left.shape().back(),
                      .addend = op.read(0),
                      .beta = scale(3),
                      .alpha = scale(4)};
  affine.allow_any_order(op);
}

void linear(Evaluation& op) {
  op.expand();
  if (!is_float(op.compute_dtype()) || !op.has(2)) return;
  const Tensor input = op.tensor(0);
  const Affine affine{.rows = lengths(input, -1),
                      .columns = lengths(op.tensor(1), -1),
                      .depth = input.shape().back(),
                      .addend = op.read(2)};
  affine.allow_any_order(op);
}

}  // namespace

void add_affine(Evaluators& table) {
  table.add({"addmm", "baddbmm"}, multiply_and_add);
  table.add("linear", linear);
}

}  // namespace shapefuzz::reference
