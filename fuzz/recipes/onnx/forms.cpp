#include "fuzz/recipes/onnx/forms.h"

#include <algorithm>

#include "fuzz/recipes/onnx/sketch.h"

namespace shapefuzz::fuzz {
namespace {

const std::vector<Form>& forms() {
  static const std::vector<Form> all = [] {
    std::vector<Form> joined;
    for (const auto family : {arithmetic_forms, movement_forms, network_forms})
      std::ranges::copy(family(), std::back_inserter(joined));
    return joined;
  }();
  return all;
}

/// Few tensors have literal channels and axes that are known to be long enough for a window.
std::optional<ValueId> some_images(Draft& draft, DTypeSet dtypes) {
  Random& random = draft.random();
  const auto found = existing_value(
      draft, [&](ValueId id) { return draft.type(id).rank() > 2 && dtypes.contains(draft.type(id).dtype); });
  const std::optional<DType> dtype = some_dtype(draft, dtypes);
  if (!dtype || (found && random.chance(0.8))) return found;
  const Expr first = draft.graph().sizes.empty() ? Expr(1) : draft.graph().symbol(draft.graph().sizes.front());
  // Channels in multiples of a vector get a layout of their own.
  Dims dims{first, random.pick({1, 2, 3, 3, 4, 8, 16})};
  for (int64_t axes = random.pick({1, 2, 2}); axes > 0; --axes)
    dims.push_back(random.chance(0.3) ? first + 3 : random.between(2, 5));
  return draft.can_supply(dims) ? draft.add_input(*dtype, dims) : found;
}

}  // namespace

bool add_onnx_form(Draft& draft, std::string_view name, std::optional<ValueId> subject) {
  if (!draft.settings().appetite.onnx || !draft.allows("onnx")) return false;
  const Form form = draft.random().pick(
      forms(), [&](const Form& each) { return name.empty() || name == each.name ? each.weight : 0; });
  // Padding matters most in front of a window.
  const bool on_images = form.min_rank > 2 || (form.name == "Pad" && draft.random().chance(0.6));
  draft.focus_on(subject);
  const std::optional<ValueId> input =
      on_images && !subject ? some_images(draft, form.dtypes) : some_tensor(draft, form.dtypes, form.min_rank);
  if (!input) return false;
  const size_t before = draft.nodes().size();
  if (Sketch node(draft, *input); form.add(node)) return true;
  draft.truncate(before);
  return false;
}

}  // namespace shapefuzz::fuzz
