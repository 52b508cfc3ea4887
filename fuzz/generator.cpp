#include "fuzz/generator.h"

#include <algorithm>

#include "fuzz/recipes/choices.h"
#include "fuzz/recipes/onnx.h"
#include "ir/infer.h"

namespace shapefuzz::fuzz {
namespace {

constexpr int max_drafts = 200;
constexpr int max_failures_in_a_row = 100;

const Recipes& recipes() {
  static const Recipes table = [] {
    Recipes all;
    for (const auto add : {add_pointwise, add_reductions, add_linear_algebra, add_losses, add_views, add_creation,
                           add_indexing, add_rearranging, add_subscripts, add_network, add_core_aten})
      add(all);
    return all;
  }();
  return table;
}

/// Fixed, so that a family does not crowd out the others by having many ops.
double share_of(Family family) {
  switch (family) {
    case Family::pointwise: return 0.35;
    case Family::reduction: return 0.13;
    case Family::view: return 0.16;
    case Family::creation: return 0.07;
    case Family::indexing: return 0.18;
    case Family::linear_algebra: return 0.05;
    case Family::network: return 0.06;
    case Family::control: return 0;
  }
  return 0;
}

/// Within a family: the ops that programs are mostly made of, and those that bring in a size which no operand has,
/// since that is where dynamic shapes go wrong.
double prominence(const OpRecord& op) {
  constexpr std::array staples{"add",  "sub",     "mul",    "div",     "where", "to",      "copy",      "sum",
                               "mean", "softmax", "matmul", "reshape", "view",  "permute", "transpose", "slice"};
  constexpr std::array size_makers{"cat",  "one_hot",  "nonzero", "mask_select", "item",
                                   "full", "new_full", "arange",  "expand"};
  if (std::ranges::count(size_makers, op.name) != 0) return 8;
  return std::ranges::count(staples, op.name) != 0 ? 5 : 1;
}

const OpTable<double>& base_weights() {
  static const OpTable<double> table = [] {
    std::map<Family, double> totals;
    for (const OpRecord& op : all_ops()) totals[op.family] += has_recipe(op) ? prominence(op) : 0;
    OpTable<double> weights;
    for (const OpRecord& op : all_ops())
      if (has_recipe(op)) weights.add(op.name, share_of(op.family) * prominence(op) / totals[op.family]);
    return weights;
  }();
  return table;
}

struct Choice {
  const OpRecord* op;
  double weight;
};

/// Each case favors some ops and leaves others out, which reaches combinations that even weights make rare.
std::vector<Choice> choose_weights(const Draft& draft) {
  std::vector<Choice> choices;
  for (const OpRecord& op : all_ops())
    if (has_recipe(op) && draft.allows(op.name))
      choices.push_back({&op, base_weights()[op] * draft.random().pick({0.05, 1.0, 1.0, 3.0})});
  if (draft.settings().appetite.onnx && draft.allows("onnx")) {
    double others = 0;
    for (const Choice& choice : choices) others += choice.weight;
    choices.push_back({&op_named("onnx"), std::max(others, 1.0) * draft.random().pick({0.1, 0.5, 2.0})});
  }
  if (choices.empty()) throw UsageError("the generator can build none of the ops that were asked for");
  return choices;
}

/// A tensor of the type of each result, or none at all.
std::vector<ValueId> destinations_for(Draft& draft, const Node& node) {
  std::vector<ValueId> destinations;
  for (const Type& type : draft.result_types(node)) {
    const std::optional<ValueId> tensor = tensor_of(draft, type.dtype, type.dims);
    if (!tensor || !draft.can_write(node, *tensor)) return {};
    const auto storage = [&](ValueId id) { return draft.graph()[id].storage; };
    if (std::ranges::count(destinations, storage(*tensor), storage) != 0) return {};
    destinations.push_back(*tensor);
  }
  return destinations;
}

bool try_op(Draft& draft, const OpRecord& op, size_t max_nodes, double in_place_share) {
  if (op.name == "onnx") return add_onnx_form(draft);
  Proposal operands = recipes()[op](draft, op);
  if (!operands || draft.graph().body.nodes.size() >= max_nodes) return false;
  Node node = make_node(op.name, std::move(*operands));
  node.spelling = draft.random().pick({Spelling::function, Spelling::method, Spelling::symbol});
  // People write these for their effect.
  const bool is_store = op.name == "copy" || op.name == "fill" || op.name == "mask_put";
  node.in_place =
      op.has_in_place && node.operands[0].is<ValueId>() && draft.random().chance(is_store ? 0.8 : in_place_share);
  node.in_place = node.in_place && draft.can_write(node, node.operands[0].as<ValueId>());
  if (!node.in_place && op.has_out && draft.random().chance(in_place_share / 4))
    node.out = destinations_for(draft, node);
  return draft.add(std::move(node));
}

std::optional<Case> try_draft(const GeneratorSettings& settings, Random& random) {
  Draft draft(settings, random);
  const std::vector<Choice> choices = choose_weights(draft);
  const double in_place_share = random.pick({0.0, 0.1, 0.1, 0.4});
  const std::vector<Node>& nodes = draft.graph().body.nodes;
  const size_t wanted = nodes.size() + settings.ops;
  for (int failures = 0; nodes.size() < wanted; ++failures) {
    if (failures == max_failures_in_a_row) return std::nullopt;
    const size_t before = nodes.size();
    if (try_op(draft, *random.pick(choices, [](const Choice& choice) { return choice.weight; }).op, wanted,
               in_place_share))
      failures = 0;
    else
      draft.truncate(before);
  }
  return draft.finish();
}

}  // namespace

bool has_recipe(const OpRecord& op) { return recipes()[op] != nullptr; }

Case generate(const GeneratorSettings& settings, uint64_t seed, uint64_t index) {
  Random random(seed, index);
  for (int draft = 0; draft < max_drafts; ++draft) {
    if (std::optional<Case> test = try_draft(settings, random)) {
      // Only the spellings that exist are kept, so that two cases that read alike are alike.
      for (Node& node : test->graph.body.nodes) {
        const TorchSpellings& torch = node.op->torch;
        const bool has_symbol = !(node.in_place ? torch.symbol_in_place : torch.symbol).empty();
        if (!node.out.empty() || (node.spelling == Spelling::symbol ? !has_symbol : node.in_place || !torch.method))
          node.spelling = Spelling::function;
      }
      return std::move(*test);
    }
  }
  fail<UsageError>("no graph of {} ops with a symbolic input can be built from these ops and dtypes", settings.ops);
}

}  // namespace shapefuzz::fuzz
