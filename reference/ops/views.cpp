#include <algorithm>
#include <numeric>

#include "reference/ops/families.h"

namespace shapefuzz::reference {
namespace {

/// The layout that shows the same elements in the same order under `shape`, if there is one.
std::optional<Layout> restrided(const Layout& source, const Shape& shape) {
  Layout result = Layout::row_major(shape);
  result.offset = source.offset;
  if (source.count() <= 1) return result;

  // Evenly spaced runs of elements, innermost first. Each new axis must lie within one run.
  struct Run {
    int64_t length;
    int64_t stride;
  };
  std::vector<Run> runs;
  for (int axis = source.rank(); axis-- > 0;) {
    if (source.shape[axis] == 1) continue;
    if (!runs.empty() && source.strides[axis] == runs.back().length * runs.back().stride)
      runs.back().length *= source.shape[axis];
    else
      runs.push_back({source.shape[axis], source.strides[axis]});
  }
  auto run = runs.begin();
  for (int axis = result.rank(); axis-- > 0;) {
    if (run->length == 1 && shape[axis] != 1) ++run;
    if (run->length % shape[axis] != 0) return std::nullopt;
    result.strides[axis] = run->stride;
    *run = {run->length / shape[axis], run->stride * shape[axis]};
  }
  return result;
}

/// A copy that PyTorch may have made a view instead.
void unpromised_view(Evaluation& op) {
  op.result(op.tensor(0).elements());
  entangle(op.tensor(0), op.results().front());
}

void view(Evaluation& op) {
  const Tensor input = op.tensor(0);
  if (const auto layout = restrided(input.layout, op.result_shape()))
    op.view(*layout);
  else if (input.storage->layout_is_certain)
    invalid("the strides allow no view of that shape; use reshape");
  else
    throw Undecidable("whether a view exists depends on strides that PyTorch does not promise");
}

void transpose(Evaluation& op) {
  std::vector<int> order(op.rank(0));
  std::iota(order.begin(), order.end(), 0);
  if (!order.empty()) std::swap(order[op.axis(1)], order[op.axis(2)]);
  op.view(op.tensor(0).permuted(order).layout);
}

/// Adding or removing axes of size 1 is a view whatever the strides.
void regroup(Evaluation& op) { op.view(restrided(op.tensor(0).layout, op.result_shape()).value_or(Layout{})); }

void slice(Evaluation& op) {
  Layout layout = op.tensor(0).layout;
  const int axis = op.axis(1);
  const int64_t length = layout.shape[axis];
  const int64_t start = op.has(2) ? op.integer(2) : 0;
  layout.offset += std::clamp<int64_t>(start < 0 ? start + length : start, 0, length) * layout.strides[axis];
  layout.shape = op.result_shape();
  if (layout.shape[axis] > 1) layout.strides[axis] *= op.constant(4);
  op.view(std::move(layout));
}

void select(Evaluation& op) {
  Layout layout = op.tensor(0).layout;
  const int axis = op.axis(1);
  const int64_t index = op.integer(2);
  layout.offset += (index < 0 ? index + layout.shape[axis] : index) * layout.strides[axis];
  layout.shape.erase(layout.shape.begin() + axis);
  layout.strides.erase(layout.strides.begin() + axis);
  op.view(std::move(layout));
}

}  // namespace

void add_views(Evaluators& table) {
  table.add("alias", [](Evaluation& op) { op.view(op.tensor(0).layout); });
  table.add("view", view);
  table.add({"reshape", "flatten", "contiguous"}, unpromised_view);
  table.add("permute", [](Evaluation& op) { op.view(op.tensor(0).permuted(op.axes(1)).layout); });
  table.add("transpose", transpose);
  table.add("expand", [](Evaluation& op) { op.view(op.tensor(0).broadcast_to(op.result_shape()).layout); });
  table.add({"unsqueeze", "squeeze"}, regroup);
  table.add("slice", slice);
  table.add("select", select);
}

}  // namespace shapefuzz::reference
