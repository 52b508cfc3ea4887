// `gather`, and the stores that are its mirror image.
#include <algorithm>
#include <map>

#include "reference/ops/indexing.h"

namespace shapefuzz::reference {
namespace {

constexpr int dim = 1;
constexpr int index = 2;
constexpr int src = 3;

/// The corner of a layout that the index covers.
Layout under_index(const Evaluation& op, Layout layout) {
  layout.shape = op.tensor(index).shape();
  layout.strides.resize(layout.shape.size());
  return layout;
}

/// For each element of the index, visits the position in `layout` of every element that it may name.
template <class Visit>
void for_each_named(const Evaluation& op, const Layout& layout, Visit visit) {
  const Elements indices = op.tensor(index).elements();
  if (indices.empty()) return;
  const int axis = op.axis(dim);
  const int64_t length = layout.rank() == 0 ? 1 : layout.shape[axis];
  const int64_t stride = layout.rank() == 0 ? 0 : layout.strides[axis];
  Layout starts = under_index(op, layout);
  if (starts.rank() > 0) starts.strides[axis] = 0;
  int64_t i = 0;
  starts.for_each_position([&](int64_t start) {
    const Range named = indices[i].integer();
    check_index(named, length);
    for (int64_t at = named.lo; at <= named.hi; ++at) visit(i, start + (at * stride), named.is_point());
    ++i;
  });
}

void gather(Evaluation& op) {
  const Tensor input = op.tensor(0);
  Elements result;
  for_each_named(op, input.layout, [&](int64_t i, int64_t position, bool /*sure*/) {
    const Element element = input.storage->elements[position];
    if (i == std::ssize(result))
      result.push_back(element);
    else
      result[i] = hull(input.dtype, result[i], element);
  });
  op.result(std::move(result));
}

struct Write {
  int64_t target;
  Element value;
  bool sure;  ///< Otherwise its index is not exact, and it may land elsewhere.
};

/// `combine` gives an element's new value from its old one and the writes to it.
template <class Combine>
void scatter_with(Evaluation& op, Combine combine) {
  Tensor source = op.tensor(src);
  if (!op.is_tensor(src)) source = Tensor::dense(op.dtype(0), {}, {op.stored_number(src, op.dtype(0))});
  source.layout = under_index(op, source.layout);
  const Elements values = source.elements();

  std::vector<Write> writes;
  for_each_named(op, Layout::row_major(op.result_shape()),
                 [&](int64_t i, int64_t position, bool sure) { writes.push_back({position, values[i], sure}); });
  std::ranges::sort(writes, {}, &Write::target);
  Elements result = op.tensor(0).elements();
  for (auto first = writes.begin(); first != writes.end();) {
    const auto last =
        std::find_if(first, writes.end(), [&](const Write& write) { return write.target != first->target; });
    result[first->target] = combine(result[first->target], std::span(first, last));
    first = last;
  }
  op.result(std::move(result));
}

/// Of several writes to one element, any may be the last.
void scatter(Evaluation& op) {
  scatter_with(op, [dtype = op.dtype(0)](Element old, std::span<const Write> writes) {
    Element result = std::ranges::any_of(writes, &Write::sure) ? writes.front().value : old;
    for (const Write& write : writes) result = hull(dtype, result, write.value);
    return result;
  });
}

/// Combines elements in any order. Kernels keep each partial result in the tensor, so in its dtype.
class Reduction {
 public:
  explicit Reduction(const Evaluation& op)
      : dtype_(op.dtype(0)), reals_(dtype_, op.frame().profile()), integers_(dtype_) {}

  Element sum(const Elements& terms) const {
    if (!is_float(dtype_)) return fold_integers(terms, [&](Range a, Range b) { return integers_.add(a, b); });
    return total<Sum>(terms);
  }

  Element mean(const Elements& terms) const {
    const Element count = sum(Elements(terms.size(), convert(yes, DType::boolean, dtype_)));
    if (is_float(dtype_)) return reals_.div(sum(terms).real(), count.real());
    // The count is kept in the dtype too, and nothing defines a mean once it has wrapped.
    if (count.integer().lo != std::ssize(terms)) return Element::anything(dtype_);
    return integers_.floor_divide(sum(terms).integer(), count.integer());
  }

  Element prod(const Elements& terms) const {
    if (!is_float(dtype_)) return fold_integers(terms, [&](Range a, Range b) { return integers_.mul(a, b); });
    return total<Product>(terms);
  }

  Element amax(const Elements& terms) const {
    return is_float(dtype_) ? Element(fold_reals(terms, Reals::maximum)) : fold_integers(terms, Integers::maximum);
  }

  Element amin(const Elements& terms) const {
    return is_float(dtype_) ? Element(fold_reals(terms, Reals::minimum)) : fold_integers(terms, Integers::minimum);
  }

 private:
  template <class Accumulator>
  Interval total(const Elements& terms) const {
    Accumulator accumulator(dtype_);
    for (const Element& term : terms) accumulator.add(term.real());
    return accumulator.total();
  }

  template <class Set, class Step>
  static Set fold(const Elements& terms, Set (Element::*set)() const, Step step) {
    Set total = (terms.front().*set)();
    for (const Element& term : std::span(terms).subspan(1)) total = step(total, (term.*set)());
    return total;
  }
  static Range fold_integers(const Elements& terms, auto step) { return fold(terms, &Element::integer, step); }
  static Interval fold_reals(const Elements& terms, auto step) { return fold(terms, &Element::real, step); }

  DType dtype_;
  Reals reals_;
  Integers integers_;
};

void accumulate(Evaluation& op, Element (Reduction::*reduce)(const Elements&) const, bool include_self) {
  const DType dtype = op.dtype(0);
  const Reduction reduction(op);
  Elements terms;
  scatter_with(op, [&](Element old, std::span<const Write> writes) {
    terms.assign(include_self ? 1 : 0, old);
    for (const Write& write : writes) {
      // A term that may be missing from a sum is one that may be zero.
      if (!write.sure && !(include_self && reduce == &Reduction::sum)) return Element::anything(dtype);
      terms.push_back(write.sure ? write.value : hull(dtype, write.value, Element()));
    }
    return (reduction.*reduce)(terms);
  });
}

void scatter_reduce(Evaluation& op) {
  static const std::map<std::string_view, Element (Reduction::*)(const Elements&) const> reductions{
      {"sum", &Reduction::sum},   {"prod", &Reduction::prod}, {"mean", &Reduction::mean},
      {"amax", &Reduction::amax}, {"amin", &Reduction::amin},
  };
  accumulate(op, reductions.at(op.text(4)), op.flag(5));
}

}  // namespace

void add_scattering(Evaluators& table) {
  table.add("gather", gather);
  table.add("scatter", scatter);
  table.add("scatter_add", [](Evaluation& op) { accumulate(op, &Reduction::sum, true); });
  table.add("scatter_reduce", scatter_reduce);
}

}  // namespace shapefuzz::reference
