#include "minimizer/explain/origin.h"

#include <algorithm>

#include "ir/onnx/node.h"
#include "ir/op.h"
#include "minimizer/explain/trigger.h"

namespace shapefuzz::minimizer {
namespace {

void become(Node& node, std::string_view op) {
  if (node.onnx && op.starts_with(onnx::prefix)) {
    OnnxCall call = *node.onnx;
    call.op_type = op.substr(onnx::prefix.size());
    node.onnx = std::make_shared<const OnnxCall>(std::move(call));
    return;
  }
  const OpRecord* record = node.onnx || node.opaque ? nullptr : find_op(op);
  if (record == nullptr || !std::ranges::equal(record->params, node.op->params, {}, &Param::kind, &Param::kind) ||
      (node.in_place && !record->has_in_place) || (!node.out.empty() && !record->has_out) || !node.regions.empty())
    invalid("{} does not take the operands of {}", op, node.name());
  node.op = record;
  node.spelling = Spelling::function;
}

}  // namespace

std::optional<Minimized> earlier_fault(const Minimized& reduced, const Oracle& oracle) {
  constexpr size_t max_ops = 8;
  const Graph& graph = reduced.test.graph;
  const size_t ops = graph.body.nodes.size();
  const size_t longest = graph.differentiated().empty() ? ops - 1 : ops;
  for (size_t length = 1; ops > 0 && ops <= max_ops && length <= longest; ++length) {
    std::optional<Case> beginning = changed(reduced.test, [&](Case& test) {
      for (const ValueId id : graph.differentiated()) test.graph[id].requires_grad = false;
      Nodes first = Dataflow(graph).all();
      first.resize(length);
      keeping(first)(test);
    });
    if (!beginning) continue;
    targets::Outcome outcome = oracle(*beginning);
    // A crash here is a bug of its own, since the whole case got further.
    if (outcome.verdict == targets::Verdict::wrong)
      return Minimized{.test = std::move(*beginning), .outcome = std::move(outcome)};
  }
  return std::nullopt;
}

bool fails_with_other_op(Lab& lab, std::string_view op, std::string_view other) {
  return lab.run([&](Case& test) {
    for_each_node(test.graph.body, [&](Node& node) {
      if (plain_name(node) == op) become(node, other);
    });
  }) == Response::fails_alike;
}

}  // namespace shapefuzz::minimizer
