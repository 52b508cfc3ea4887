#include "reference/ops/indexing.h"

#include <algorithm>

namespace shapefuzz::reference {
namespace {

void cat(Evaluation& op) {
  const Shape shape = op.result_shape();
  const int axis = op.axis(1, static_cast<int>(shape.size()));
  Tensor window = Tensor::dense(op.compute_dtype(), shape, Elements(element_count(shape)));
  for (const ValueId id : op.list(0)) {
    const Tensor& part = op.frame()[id];
    if (part.layout.count() == 0) continue;
    Elements elements = part.elements();
    for (Element& element : elements) element = convert(element, part.dtype, window.dtype);
    window.layout.shape = part.shape();
    window.assign(elements);
    window.layout.offset += part.shape()[axis] * window.layout.strides[axis];
  }
  op.result(std::move(window.storage->elements));
}

void one_hot(Evaluation& op) {
  const Elements labels = op.tensor(0).elements();
  if (!op.node().sizes.empty()) {
    Range largest{0, 0};
    for (const Element& label : labels) largest = Integers::maximum(largest, label.integer());
    if (!largest.is_point()) throw Undecidable("the number of classes is not exact");
    op.bind_size(Integers(DType::i64).add(largest, {1, 1}).lo);
  }
  const Shape shape = op.result_shape();
  Elements result(element_count(shape));
  for (int64_t i = 0; i < std::ssize(labels); ++i) {
    const Range label = labels[i].integer();
    check_index(label, shape.back());
    for (int64_t hot = label.lo; hot <= label.hi; ++hot)
      result[(i * shape.back()) + hot] = verdict(label.is_point(), true);
  }
  op.result(std::move(result));
}

/// The row-major positions of the nonzero elements of an operand. Their number is the node's data-dependent size.
std::vector<int64_t> nonzero_positions(Evaluation& op, int param) {
  const Elements elements = op.tensor(param).elements();
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    const Range set = truth(op.dtype(param), elements[i]);
    if (set == undecided) throw Undecidable("a size depends on an element that may or may not be zero");
    if (set == yes) positions.push_back(i);
  }
  op.bind_size(std::ssize(positions));
  return positions;
}

void nonzero(Evaluation& op) {
  const Shape shape = op.tensor(0).shape();
  Elements result;
  for (const int64_t position : nonzero_positions(op, 0))
    for (const int64_t index : coordinates(position, shape)) result.emplace_back(Range{index, index});
  op.result(std::move(result));
}

/// The shape of the first operand from `axis` on.
Shape trailing_shape(const Evaluation& op, int axis) {
  const Shape shape = op.tensor(0).shape();
  return {shape.begin() + std::min<int>(axis, op.rank(0)), shape.end()};
}

void mask_select(Evaluation& op) {
  const Elements input = op.tensor(0).elements();
  const int64_t width = element_count(trailing_shape(op, op.rank(1)));
  Elements result;
  for (const int64_t row : nonzero_positions(op, 1))
    std::copy_n(input.begin() + (row * width), width, std::back_inserter(result));
  op.result(std::move(result));
}

void mask_put(Evaluation& op) {
  Elements result = op.tensor(0).elements();
  const std::vector<int64_t> rows = nonzero_positions(op, 1);
  Shape selected = trailing_shape(op, op.rank(1));
  const int64_t width = element_count(selected);
  selected.insert(selected.begin(), std::ssize(rows));
  const Elements values = op.read(2, op.dtype(0), selected);
  for (int64_t i = 0; i < std::ssize(rows); ++i)
    std::copy_n(values.begin() + (i * width), width, result.begin() + (rows[i] * width));
  op.result(std::move(result));
}

void index_select(Evaluation& op) {
  const Elements input = op.tensor(0).elements();
  const Elements indices = op.tensor(2).elements();
  const int64_t length = op.rank(0) == 0 ? 1 : op.tensor(0).shape()[op.axis(1)];
  const int64_t width = element_count(trailing_shape(op, op.axis(1) + 1));
  for (const Element& index : indices) check_index(index.integer(), length);

  Elements result(element_count(op.result_shape()));
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    const Range index = indices[i / width % std::ssize(indices)].integer();
    const int64_t block = i / width / std::ssize(indices);
    const auto at = [&](int64_t row) { return input[(((block * length) + row) * width) + (i % width)]; };
    result[i] = at(index.lo);
    for (int64_t row = index.lo + 1; row <= index.hi; ++row) result[i] = hull(op.dtype(0), result[i], at(row));
  }
  op.result(std::move(result));
}

}  // namespace

void check_index(Range index, int64_t length) {
  if (index.hi < 0 || index.lo >= length) invalid("index {} is out of range for size {}", index.lo, length);
  if (index.lo < 0 || index.hi >= length) throw Undecidable("an index may be out of range");
}

void add_indexing(Evaluators& table) {
  table.add("cat", cat);
  table.add("one_hot", one_hot);
  table.add("nonzero", nonzero);
  table.add("mask_select", mask_select);
  table.add("mask_put", mask_put);
  table.add("index_select", index_select);
}

}  // namespace shapefuzz::reference
