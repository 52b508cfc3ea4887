#include "targets/capture/translation.h"

#include <algorithm>

#include "ir/edit.h"
#include "ir/infer.h"

namespace shapefuzz::targets::capture {
namespace {

bool is_constant(std::span<const int64_t> series) { return std::ranges::min(series) == std::ranges::max(series); }

std::optional<ValueId> value_of(const Operand& operand) {
  if (operand.is<ValueId>()) return operand.as<ValueId>();
  return operand.is<Expr>() ? operand.as<Expr>().as_symbol() : std::nullopt;
}

Spelling spelling_of(const Json& name) {
  if (name == "symbol") return Spelling::symbol;
  return name == "method" ? Spelling::method : Spelling::function;
}

Argument::Passing passing_of(const Json& name) {
  if (name == "default") return Argument::Passing::omitted;
  return name == "keyword" ? Argument::Passing::keyword : Argument::Passing::position;
}

}  // namespace

DType dtype_of(const Json& value) { return dtype_named(value.at("dtype").get<std::string>()).value(); }

Operand literal(const Json& operand) {
  if (operand.is_null()) return None{};
  if (operand.is_boolean()) return operand.get<bool>();
  if (operand.is_number()) return operand.get<int64_t>();
  if (operand.is_string()) return operand.get<std::string>();
  if (operand.contains("dtype")) return dtype_of(operand);
  return std::strtod(operand.at("float").get<std::string>().c_str(), nullptr);
}

Translation::Translation(Runs runs) : runs_(std::move(runs)), values_(program().at("values").size()) {
  piece_.test.grad_enabled = program().at("grad_enabled");
  if (const Json& autocast = program().at("autocast"); !autocast.is_null()) graph().autocast = dtype_of(autocast);
  for (size_t value = 0; value < values_.size(); ++value)
    if (declared(value).at("role") != "result") declare(value);
  declare_aliasing();
  translate(program().at("steps"), graph().body.nodes);
  finish();
}

Translation::Series Translation::seen(size_t value, std::optional<int> axis) const {
  Series series;
  for (const Json* run : runs_) {
    const Json& entry = run->at("seen").at(value);
    series.push_back(axis ? entry.at("shape").at(*axis) : entry.at("number"));
  }
  return series;
}

std::optional<Translation::Series> Translation::evaluate(const Expr& expr) const {
  bool bound = true;
  expr.for_each_symbol([&](ValueId id) { bound &= symbols_.contains(id); });
  if (!bound) return std::nullopt;
  Series series;
  for (size_t run = 0; run < runs_.size(); ++run)
    series.push_back(expr.substitute([&](ValueId id) { return Expr(symbols_.at(id)[run]); }).evaluate({}));
  return series;
}

Expr Translation::size_for(const Series& series, std::vector<ValueId>& sizes) {
  if (is_constant(series)) return series.front();
  if (const auto known = known_sizes_.find(series); known != known_sizes_.end()) return known->second;
  const Range range = Range::at_least(std::min<int64_t>(std::ranges::min(series), 1));
  const ValueId size = sizes.emplace_back(graph().add_value(Type::scalar(DType::i64, range)));
  symbols_[size] = series;
  return known_sizes_[series] = graph().symbol(size);
}

Type Translation::seen_type(size_t value, std::vector<ValueId>& sizes) {
  const Json& entry = declared(value);
  if (!entry.contains("rank")) return Type::scalar(dtype_of(entry));
  Dims dims;
  for (int axis = 0; axis < entry.at("rank"); ++axis) dims.push_back(size_for(seen(value, axis), sizes));
  return Type::tensor(dtype_of(entry), std::move(dims));
}

void Translation::declare(size_t value) {
  const Json& role = declared(value).at("role");
  const ValueId id = graph().add_value(seen_type(value, graph().sizes));
  Value& input = graph()[id];
  sources_[id] = value;
  values_[value] = graph().operand(id);
  (role == "argument" || role == "draw" ? graph().body.inputs : graph().state).push_back(id);
  if (role == "draw") piece_.draws.push_back(id);
  input.is_parameter = role == "parameter";
  input.requires_grad = declared(value).value("requires_grad", false);

  const Json& first = runs_.front()->at("seen").at(value);
  bool varies = false;
  for (const Json* run : runs_) {
    const Json& entry = run->at("seen").at(value);
    varies |= entry != first;
    if (input.type.is_tensor) input.contiguous &= Layout{entry.at("shape"), entry.at("strides")}.is_contiguous();
  }
  if (input.type.is_int()) symbols_[id] = seen(value, {});
  if (!input.type.is_tensor && !varies) values_[value] = literal(first.at("number"));
}

/// Inputs that share a storage in any call are declared to alias.
void Translation::declare_aliasing() {
  for (const Json* run : runs_) {
    std::map<std::string, ValueId> owners;
    for (const ValueId id : graph().body.inputs) {
      const Json& entry = run->at("seen").at(source_of(id));
      if (!entry.contains("key")) continue;
      const ValueId owner = owners.try_emplace(entry.at("key"), id).first->second;
      const auto [kept, dropped] = std::minmax({graph()[owner].storage, graph()[id].storage});
      for (const ValueId input : graph().body.inputs)
        if (graph()[input].storage == dropped) graph()[input].storage = kept;
    }
  }
}

void Translation::finish() {
  for (const size_t value : program().at("outputs"))
    if (const std::optional<ValueId> id = value_of(values_[value])) graph().body.outputs.push_back(*id);
  piece_.escaped = tensors(program().at("escaped"));
  for (const Json& source : runs_.front()->at("sources"))
    piece_.sources.push_back({.file = source.at(0), .line = source.at(1), .text = source.at(2)});

  size_t start = 0;
  const auto place = [&](std::string_view role, std::string_view role_in_trace, const std::vector<ValueId>& ids) {
    for (const auto& [label, value] : program().at("labels").items()) {
      if (!label.starts_with(role_in_trace)) continue;
      const auto found = std::ranges::find(ids, value_of(values_[value]));
      if (found != ids.end())
        piece_.places[std::string(role) + label.substr(role_in_trace.size())] = start + (found - ids.begin());
    }
    start += ids.size();
  };
  place("output", "output", graph().body.outputs);
  place("gradient", "input", graph().differentiated());
  place("input", "input", graph().inputs_and_state());
  rename_values(graph());
}

Operand Translation::operand(const Json& given) const {
  if (given.is_object() && given.contains("value")) return values_.at(given.at("value"));
  if (!given.is_array()) return literal(given);
  OperandList items;
  for (const Json& item : given) items.push_back(operand(item));
  return items;
}

std::vector<ValueId> Translation::tensors(const Json& values) const {
  std::vector<ValueId> ids;
  for (const size_t value : values)
    if (values_[value].is<ValueId>()) ids.push_back(values_[value].as<ValueId>());
  return ids;
}

TorchCall Translation::call_of(const Json& step) const {
  TorchCall call{.name = step.at("name"), .spelling = spelling_of(step.at("spelling")), .out = tensors(step.at("out"))};
  for (const size_t value : step.at("results")) call.results.push_back(dtype_of(declared(value)));
  for (const Json& arguments : step.at("readings")) {
    Reading& reading = call.readings.emplace_back();
    for (const Json& argument : arguments)
      reading.push_back({argument.at("name"), operand(argument.at("value")), passing_of(argument.at("by"))});
  }
  return call;
}

void Translation::translate(const Json& steps, std::vector<Node>& nodes) {
  for (const Json& step : steps) {
    const size_t first = nodes.size();
    if (step.contains("compute")) {
      compute(step, nodes);
    } else if (step.contains("regions")) {
      branch(step, nodes);
    } else if (const TorchCall call = call_of(step); !add_known(step, call, nodes)) {
      if (step.contains("inner"))
        translate(step.at("inner"), nodes);
      else
        add_opaque(step, call, nodes);
    }
    for (Node& node : std::span(nodes).subspan(first))
      if (node.line == 0) node.line = step.value("source", 0);
  }
}

void Translation::compute(const Json& step, std::vector<Node>& nodes) {
  using Arithmetic = Expr (*)(const Expr&, const Expr&);
  static const std::map<std::string, Arithmetic> arithmetic{
      {"add", [](const Expr& a, const Expr& b) { return a + b; }},
      {"sub", [](const Expr& a, const Expr& b) { return a - b; }},
      {"mul", [](const Expr& a, const Expr& b) { return a * b; }},
      {"floordiv", [](const Expr& a, const Expr& b) { return floor_div(a, b); }},
      {"mod", [](const Expr& a, const Expr& b) { return mod(a, b); }},
      {"min", [](const Expr& a, const Expr& b) { return min(a, b); }},
      {"max", [](const Expr& a, const Expr& b) { return max(a, b); }}};
  const Operand left = operand(step.at("operands").at(0));
  const Operand right = operand(step.at("operands").at(1));
  const std::string name = step.at("compute");
  const size_t value = step.at("results").at(0);
  if (left.is<std::string>() || right.is<std::string>()) invalid("an integer does not fit in 64 bits");
  bool symbolic = false;
  for_each_use(OperandList{left, right}, [&](ValueId) { symbolic = true; });
  if (name == "size")
    values_[value] = graph()[left.as<ValueId>()].type.dims.at(right.as<Expr>().evaluate({}));
  else if (!is_float(dtype_of(declared(value))))
    values_[value] = arithmetic.at(name)(left.as<Expr>(), right.as<Expr>());
  else if (symbolic)
    values_[value] = Builder(graph(), nodes)(name == "truediv" ? "number_div" : "number_" + name, {left, right});
  else
    values_[value] = literal(runs_.front()->at("seen").at(value).at("number"));
}

void Translation::branch(const Json& step, std::vector<Node>& nodes) {
  Node node = make_node("cond", {operand(step.at("condition"))});
  for (const Json& traced : step.at("regions")) {
    const std::map<Series, Expr> outer_sizes = known_sizes_;
    Region& region = node.regions.emplace_back();
    translate(traced.at("steps"), region.nodes);
    region.outputs = tensors(traced.at("outputs"));
    known_sizes_ = outer_sizes;
  }
  const std::vector<Term> results = Builder(graph(), nodes).add(std::move(node));
  adopt(step, std::span(&nodes.back(), 1), results);
}

bool Translation::add_known(const Json& step, const TorchCall& call, std::vector<Node>& nodes) {
  for (const OpRecord* op : candidates(call.name)) {
    for (const Reading& reading : call.readings) {
      std::vector<Node> added;
      Builder builder(graph(), added);
      try {
        std::vector<Term> results = bind(builder, call, *op, reading);
        for (Term& result : results)
          if (step.at("detached") && result.type().is_tensor) result = result("detach");
        adopt(step, added, results);
      } catch (const InvalidProgram&) {
        continue;
      } catch (const Unsupported&) {
        continue;
      }
      std::ranges::move(added, std::back_inserter(nodes));
      return true;
    }
  }
  return false;
}

void Translation::add_opaque(const Json& step, const TorchCall& call, std::vector<Node>& nodes) {
  Node& node = nodes.emplace_back(opaque_node(call, step.at("opaque")));
  for (const size_t value : step.at("results")) {
    const ValueId id = node.results.emplace_back(graph().add_value(seen_type(value, node.sizes)));
    graph()[id].contiguous = false;
    values_[value] = graph().operand(id);
  }
  ++opaque_nodes_;
  opaque_sizes_ += static_cast<int>(node.sizes.size());
}

void Translation::adopt(const Json& step, std::span<const Node> nodes, std::span<const Term> results) {
  const Json& values = step.at("results");
  if (results.size() != values.size()) invalid("the number of results differs");
  std::vector<std::pair<Expr, Series>> sizes;
  for (size_t i = 0; i < results.size(); ++i) {
    const Type& type = results[i].type();
    const Json& entry = declared(values[i]);
    if (type.dtype != dtype_of(entry) || (type.is_tensor ? type.rank() : -1) != entry.value("rank", -1))
      invalid("the type of a result differs");
    if (type.is_int()) symbols_[results[i].id()] = seen(values[i], {});
    for (int axis = 0; axis < type.rank(); ++axis) {
      sizes.emplace_back(type.dims[axis], seen(values[i], axis));
      if (const std::optional<ValueId> symbol = type.dims[axis].as_symbol())
        symbols_.try_emplace(*symbol, sizes.back().second);  // One that depends on data is first seen here.
    }
  }
  for (const auto& [size, series] : sizes)
    if (evaluate(size).value_or(series) != series) invalid("the shape of a result differs");
  for (const Node& node : nodes) {
    for (const Requirement& requirement : node.requirements) {
      const std::optional<Series> left = evaluate(requirement.lhs);
      const std::optional<Series> right = evaluate(requirement.rhs);
      for (size_t run = 0; left && right && run < runs_.size(); ++run)
        if (!requirement.holds((*left)[run], (*right)[run])) invalid("{}", requirement.reason);
    }
  }
  for (const auto& [size, series] : sizes) known_sizes_.try_emplace(series, size);
  for (size_t i = 0; i < results.size(); ++i) values_[values[i]] = results[i];
}

}  // namespace shapefuzz::targets::capture
