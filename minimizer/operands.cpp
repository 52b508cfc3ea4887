// Reductions of attributes, literals and symbols.
#include <algorithm>

#include "ir/edit.h"
#include "ir/onnx/node.h"
#include "ir/op.h"
#include "minimizer/arguments.h"

namespace shapefuzz::minimizer {
namespace {

/// Literals that are simpler than `operand`, and of its kind.
OperandList simpler_than(const Operand& operand) {
  if (operand.is<double>() && operand != Operand(1.0)) return {1.0};
  if (!operand.is<Expr>()) return {};
  const Expr& expr = operand.as<Expr>();
  if (const std::optional<int64_t> constant = expr.constant())
    return *constant > 2 ? OperandList{1, 2} : *constant == 2 ? OperandList{1} : OperandList{};
  OperandList simpler{2};
  if (!expr.as_symbol()) expr.for_each_symbol([&](ValueId id) { simpler.emplace_back(id); });
  return simpler;
}

void simplify(Operand& operand, Choices& choices) {
  if (auto* list = std::get_if<OperandList>(&operand)) {
    for (Operand& item : *list) simplify(item, choices);
    if (list->size() > 1 && list->front().is<ValueId>())
      std::erase_if(*list, [&](const Operand&) { return choices.take_next(); });
  }
  for (const Operand& simpler : simpler_than(operand))
    if (choices.take_next()) operand = simpler;
}

/// Removes the operand at `position` of an ONNX or opaque node, with its name if it has one.
void remove_operand(Node& node, int64_t position) {
  const auto remove_name = [&](std::vector<std::string>& names) {
    const int64_t index = position - (std::ssize(node.operands) - std::ssize(names));
    if (index >= 0) names.erase(names.begin() + index);
  };
  if (node.opaque) remove_name(node.opaque->keywords);
  if (node.onnx) {
    OnnxCall call = *node.onnx;
    remove_name(call.attributes);
    node.onnx = std::make_shared<const OnnxCall>(std::move(call));
  }
  node.operands.erase(node.operands.begin() + position);
}

/// Such a node has no record of its defaults, but it takes them when operands are left out.
void omit_operands(Node& node, Choices& choices) {
  const int64_t positional =
      std::ssize(node.operands) - std::ssize(node.onnx ? node.onnx->attributes : node.opaque->keywords);
  for (int64_t i = std::ssize(node.operands);
       i-- > std::max<int64_t>(positional - 1, std::min<int64_t>(positional, 1));)
    if (choices.take_next()) remove_operand(node, i);
}

}  // namespace

Operand literal(const Number& number) {
  if (number.dtype() == DType::f64) return number.real();
  return number.dtype() == DType::boolean ? Operand(number.integer() != 0) : Operand(number.integer());
}

void default_operands(Case& candidate, Choices& choices) {
  for_each_node(candidate.graph.body, [&](Node& node) {
    if (node.opaque || node.onnx) {
      omit_operands(node, choices);
      return;
    }
    for (size_t i = 0; i < node.operands.size(); ++i)
      if (const std::optional<Operand>& fallback = node.op->params[i].fallback)
        if (node.operands[i] != *fallback && choices.take_next()) node.operands[i] = *fallback;
  });
}

void simplify_operands(Case& candidate, Choices& choices) {
  for_each_node(candidate.graph.body, [&](Node& node) {
    for (size_t i = 0; i < node.operands.size(); ++i)
      if (node.opaque || node.onnx || node.op->params[i].fallback != node.operands[i])
        simplify(node.operands[i], choices);
  });
}

/// The first value of a scalar argument becomes a literal, and so does a size that every call gives the same value.
void freeze_symbols(Case& candidate, Choices& choices) {
  Graph& graph = candidate.graph;
  const Bindings bindings = bindings_of(candidate);
  for (size_t i = 0; i < graph.body.inputs.size(); ++i)
    if (const auto* number = std::get_if<Number>(&candidate.calls[0][i]); number != nullptr && choices.take_next())
      replace_uses(graph, graph.body.inputs[i], literal(*number));
  for (const ValueId size : graph.sizes) {
    const auto differs = [&](const auto& symbols) { return symbols[index_of(size)] != bindings[0][index_of(size)]; };
    if (std::ranges::none_of(bindings, differs) && choices.take_next())
      replace_uses(graph, size, bindings[0][index_of(size)]);
  }
}

}  // namespace shapefuzz::minimizer
