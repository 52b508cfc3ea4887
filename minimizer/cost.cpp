#include "minimizer/cost.h"

#include <algorithm>

#include "ir/op.h"
#include "minimizer/reductions.h"

namespace shapefuzz::minimizer {
namespace {

enum Part : uint8_t {
  ops,
  special_ops,
  calls,
  outputs,
  settings,
  inputs,
  layouts,
  gradients,
  ranks,
  elements,
  operands,
  dtypes,
  values
};

int64_t complexity(const Operand& operand) {
  if (operand.is<OperandList>()) {
    int64_t sum = 1;
    for (const Operand& item : operand.as<OperandList>()) sum += complexity(item);
    return sum;
  }
  if (operand.is<None>()) return 0;
  if (operand.is<double>()) return operand == Operand(1.0) ? 1 : 2;
  if (!operand.is<Expr>()) return 1;
  constexpr int64_t of_a_symbol = int64_t{1} << 32;
  if (const auto constant = operand.as<Expr>().constant())
    return 1 + std::clamp<int64_t>(*constant, 0, of_a_symbol - 2);
  return of_a_symbol * (operand.as<Expr>().as_symbol() ? 1 : 2);
}

void add_declarations(const Graph& graph, Cost& cost) {
  cost[operands] += std::ssize(graph.sizes);
  for (const ValueId id : graph.inputs_and_state()) {
    const Value& input = graph[id];
    cost[inputs] += input.type.is_tensor ? 2 : 1;
    cost[layouts] += (input.contiguous ? 0 : 1) + (input.storage == id ? 0 : 1);
    cost[gradients] += input.requires_grad ? 1 : 0;
    cost[ranks] += input.type.rank();
    cost[operands] += input.elements ? complexity(*input.elements) : 0;
    cost[dtypes] += input.type.dtype == plain_dtype(input.type.dtype) ? 0 : 1;
  }
}

void add_data(const std::vector<Datum>& data, Cost& cost) {
  for (const Datum& datum : data) {
    if (const auto* tensor = std::get_if<HostTensor>(&datum)) {
      cost[layouts] += tensor->layout.offset == 0 ? 0 : 1;
      for (const int64_t size : tensor->shape()) cost[elements] += size;
      cost[values] += value_complexity(*tensor);
    } else if (const auto& number = std::get<Number>(datum); number.dtype() == DType::i64) {
      cost[elements] += complexity(number.integer());
    }
  }
}

void add_node(const Node& node, Cost& cost) {
  ++cost[ops];
  cost[special_ops] += node.op->name == plainest_op ? 0 : 1;
  for (const Region& region : node.regions) cost[outputs] += std::ssize(region.outputs);
  for (size_t i = 0; i < node.operands.size(); ++i)
    if (node.opaque || node.onnx || node.op->params[i].fallback != node.operands[i])
      cost[operands] += 1 + complexity(node.operands[i]);
}

}  // namespace

Cost cost_of(const Case& test) {
  const Graph& graph = test.graph;
  Cost cost{};
  cost[calls] = std::ssize(test.calls);
  cost[outputs] = std::ssize(graph.body.outputs);
  cost[settings] =
      std::ssize(test.options) + std::ssize(test.state) + (test.grad_enabled ? 0 : 1) + (graph.autocast ? 1 : 0);
  add_declarations(graph, cost);
  add_data(test.state, cost);
  for (const Call& call : test.calls) add_data(call, cost);
  for_each_node(graph.body, [&](const Node& node) { add_node(node, cost); });
  return cost;
}

bool has_plain_values(const Case& test) { return cost_of(test)[values] == 0; }

}  // namespace shapefuzz::minimizer
