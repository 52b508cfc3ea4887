#include "fuzz/motifs/formula.h"

#include <algorithm>

#include "fuzz/recipes/choices.h"
#include "fuzz/variation.h"
#include "ir/infer.h"

namespace shapefuzz::fuzz {
namespace {

/// Most slips keep the shape of the result, since after any other the rest of the formula seldom fits.
bool add_slip(Draft& draft, const Node& node) {
  constexpr int tries = 6;
  const bool may_reshape = draft.random().chance(0.25);
  const Dims dims = draft.type(node.results.front()).dims;
  for (int i = 0; i < tries; ++i) {
    std::optional<Node> other = varied(draft, node);
    if (!other) continue;
    const std::vector<Type> types = draft.result_types(make_node(other->op->name, other->operands));
    if (types.size() == node.results.size() && (may_reshape || types.front().dims == dims))
      return draft.add(std::move(*other));
  }
  return false;
}

}  // namespace

Term Operands::found(std::optional<ValueId> id) const {
  if (!id) throw InvalidProgram("no operand fits");
  return builder_->term(*id);
}

Term Operands::some(DTypeSet dtypes, int min_rank) const { return found(some_tensor(*draft_, dtypes, min_rank)); }

Term Operands::tensor(DType dtype, const Dims& dims) const { return found(tensor_of(*draft_, dtype, dims)); }

Term Operands::weight(DType dtype, const Dims& dims) const {
  return draft_->can_supply(dims) ? found(new_tensor(*draft_, dtype, dims)) : tensor(dtype, dims);
}

std::optional<ValueId> add_formula(Draft& draft, const Formula& formula) {
  const size_t before = draft.nodes().size();
  const size_t values = draft.graph().values.size();
  std::vector<Node> nodes;
  Builder builder = draft.builder(nodes);
  try {
    formula(Operands(draft, builder));
  } catch (const InvalidProgram&) {
    nodes.clear();
  }
  if (std::ssize(nodes) > draft.room() ||
      !std::ranges::all_of(nodes, [&](const Node& node) { return draft.allows(node.op->name); }))
    nodes.clear();

  Random& random = draft.random();
  std::optional<ValueId> last;
  for (Node& node : nodes) {
    const ValueId result = node.results.front();
    // A short formula gets as many slips as a long one.
    const double slip_share = draft.style().slip_share * 4 / static_cast<double>(nodes.size() + 1);
    if (!(random.chance(slip_share) && add_slip(draft, node)) && !draft.add(respelled(random, std::move(node)))) break;
    last = result;
    // A fusion must keep a value that something else needs.
    if (random.chance(slip_share / 4)) draft.expose(result);
  }
  if (!last) draft.truncate(before);
  draft.hide_leftovers(values);
  return last;
}

}  // namespace shapefuzz::fuzz
