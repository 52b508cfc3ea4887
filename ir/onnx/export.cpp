#include <algorithm>
#include <set>

#include "ir/onnx/convert.h"
#include "ir/onnx/node.h"
#include "ir/op.h"
#include "ir/text/text.h"

namespace shapefuzz::onnx {
namespace {

/// Writes a translated case.
class Exporter {
 public:
  explicit Exporter(const Case& test) : graph_(&test.graph) {
    for (size_t i = 0; i < test.state.size(); ++i) constants_[graph_->state[i]] = &std::get<HostTensor>(test.state[i]);
  }

  Model run() {
    model_.graph = region(graph_->body, "");
    for (const ValueId id : graph_->body.inputs) model_.graph.inputs.push_back(declared(id));
    for (const auto& [id, tensor] : constants_)
      if (named_.contains(id) || !in_attributes_.contains(id))
        model_.graph.initializers.emplace_back(name(id), *tensor);
    model_.opsets.try_emplace("", usual_opset);
    return std::move(model_);
  }

 private:
  const std::string& name(ValueId id) { return named_.try_emplace(id, (*graph_)[id].name).first->second; }
  std::string fresh_name() { return fmt::format("t{}", fresh_names_++); }

  std::vector<std::string> names(const std::vector<ValueId>& ids) {
    std::vector<std::string> all;
    for (const ValueId id : ids) all.push_back(name(id));
    return all;
  }

  ValueInfo declared(ValueId id) {
    const Type& type = (*graph_)[id].type;
    std::vector<Dim> dims;
    for (const Expr& dim : type.dims) dims.push_back(dim.constant() ? Dim(dim.evaluate({})) : print_expr(*graph_, dim));
    return {name(id), type.dtype, std::move(dims)};
  }

  /// With its sizes left to the runtime, whose shape inference is part of what is tested.
  ValueInfo ranked(ValueId id) {
    const Type& type = (*graph_)[id].type;
    return {name(id), type.dtype, std::vector<Dim>(type.rank(), "")};
  }

  /// `condition` names that input of the enclosing loop's body.
  GraphInfo region(const Region& source, const std::string& condition) {
    GraphInfo graph;
    std::set<std::string> own;
    for (const Node& node : source.nodes) {
      const NodeView view(*graph_, node);
      if (node.op->name == "item" || node.op->name == "full") {
        const Operand& carried = node.operands[node.op->name == "item" ? 0 : 1];
        named_[node.results[0]] = condition;
        for_each_use(carried, [&](ValueId id) { named_[node.results[0]] = name(id); });
        continue;
      }
      graph.nodes.push_back(node.onnx ? plain(node) : node.op->name == "loop" ? loop(view) : branch(view, condition));
      own.insert(graph.nodes.back().outputs.begin(), graph.nodes.back().outputs.end());
      if (node.opaque)
        for (const ValueId id : node.results) graph.intermediates.push_back(declared(id));
    }
    for (const ValueId id : source.outputs) {
      ValueInfo& output = graph.outputs.emplace_back(ranked(id));
      // Each output must be a value of its own that this very graph computes.
      if (own.erase(output.name) == 0) {
        output.name = fresh_name();
        graph.nodes.push_back({"Identity", {name(id)}, {output.name}});
      } else if (const auto typed = std::ranges::find(graph.intermediates, output.name, &ValueInfo::name);
                 typed != graph.intermediates.end()) {
        output = *typed;
        graph.intermediates.erase(typed);
      }
    }
    return graph;
  }

  NodeInfo plain(const Node& node) {
    const OnnxCall& call = *node.onnx;
    if (const int64_t opset = model_.opsets.try_emplace(call.domain, call.opset).first->second; opset != call.opset)
      fail<Unsupported>("one model cannot have nodes of opsets {} and {}", opset, call.opset);
    NodeInfo written{.op_type = call.op_type, .inputs = {}, .outputs = {}, .domain = call.domain};
    for (const Operand& input : inputs_of(node)) {
      if (!input.is<ValueId>() && !input.is<None>()) invalid("{}: each input must be a tensor or `none`", node.name());
      written.inputs.push_back(input.is<None>() ? "" : name(input.as<ValueId>()));
    }
    auto result = node.results.begin();
    for (const bool wanted : call.outputs) written.outputs.push_back(wanted ? name(*result++) : "");
    for (size_t i = 0; i < call.attributes.size(); ++i)
      written.attributes.emplace_back(call.attributes[i], attribute(node.operands[written.inputs.size() + i]));
    return written;
  }

  Attribute attribute(const Operand& given) {
    if (!given.is<ValueId>()) return given;
    const auto found = constants_.find(given.as<ValueId>());
    if (found == constants_.end()) throw Unsupported("a tensor in an attribute must be a buffer or a parameter");
    in_attributes_.insert(found->first);
    return *found->second;
  }

  NodeInfo branch(const NodeView& view, const std::string& condition) {
    const auto body = [&](int i) {
      return std::make_shared<const GraphInfo>(region(view.node().regions[i], condition));
    };
    return {"If",
            {name(view.operand(0).as<ValueId>())},
            names(view.node().results),
            {{"then_branch", body(0)}, {"else_branch", body(1)}}};
  }

  NodeInfo loop(const NodeView& view) {
    const Region& source = view.node().regions[0];
    const ValueInfo condition{fresh_name(), DType::boolean, std::vector<Dim>()};
    GraphInfo body = region(source, condition.name);
    for (const ValueId id : source.inputs) body.inputs.push_back(ranked(id));
    body.inputs.insert(body.inputs.begin() + 1, condition);
    body.outputs.insert(body.outputs.begin(), condition);
    std::vector<std::string> inputs = names(view.list(1));
    inputs.insert(inputs.begin(), {name(view.size(0).as_symbol().value()), ""});
    return {"Loop", inputs, names(view.node().results), {{"body", std::make_shared<const GraphInfo>(std::move(body))}}};
  }

  const Graph* graph_;
  Model model_;
  std::map<ValueId, const HostTensor*> constants_;
  std::map<ValueId, std::string> named_;
  std::set<ValueId> in_attributes_;
  int fresh_names_ = 0;
};

}  // namespace

Model export_model(const Case& test) {
  const Case plain = translated(test);
  return Exporter(plain).run();
}

}  // namespace shapefuzz::onnx
