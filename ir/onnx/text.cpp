#include "ir/onnx/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "ir/text/text.h"

namespace shapefuzz::onnx {
namespace {

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += c < ' ' || c > '~' || c == '\'' ? '?' : c;
  }
  return result + '"';
}

/// Only `dotted` names, such as a domain, may hold a dot.
std::string name(std::string_view text, bool dotted = false) {
  const auto is_plain = [&](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || (dotted && c == '.'); };
  return std::ranges::all_of(text, is_plain) ? std::string(text) : in_quotes(text);
}

template <class Items, class Print>
std::string listed(const Items& items, Print print) {
  std::vector<std::string> texts;
  for (const auto& item : items) texts.push_back(print(item));
  return fmt::to_string(fmt::join(texts, ", "));
}

std::string_view type_name(DType dtype) {
  return dtype == DType::f32 ? "float" : dtype == DType::f64 ? "double" : info(dtype).torch_name;
}

std::string type_of(const HostTensor& tensor) {
  if (tensor.shape().empty()) return std::string(type_name(tensor.dtype));
  return fmt::format("{}[{}]", type_name(tensor.dtype), fmt::join(tensor.shape(), ", "));
}

std::string elements_of(const HostTensor& tensor) {
  if (is_half(tensor.dtype)) {  // The syntax has only their bits.
    const Bytes bytes = tensor.packed();
    std::vector<uint16_t> bits(bytes.size() / 2);
    if (!bits.empty()) std::memcpy(bits.data(), bytes.data(), bytes.size());
    return fmt::format("{{{}}}", fmt::join(bits, ", "));
  }
  const auto print = [&](Number element) {
    return is_float(tensor.dtype) ? print_number(element, tensor.dtype) : std::to_string(element.integer());
  };
  return fmt::format("{{{}}}", listed(tensor.elements(), print));
}

std::string declaration(const ValueInfo& value) {
  if (!value.dtype) return name(value.name);
  const auto print = [](const Dim& dim) -> std::string {
    if (const auto* size = std::get_if<int64_t>(&dim)) return std::to_string(*size);
    return std::get<std::string>(dim).empty() ? "?" : name(std::get<std::string>(dim));
  };
  const std::string dims = !value.dims ? "[]" : value.dims->empty() ? "" : "[" + listed(*value.dims, print) + "]";
  return fmt::format("{}{} {}", type_name(*value.dtype), dims, name(value.name));
}

std::string literal(const Operand& given) {
  if (given.is<OperandList>()) return "[" + listed(given.as<OperandList>(), literal) + "]";
  if (given.is<double>()) return print_number(round_to(DType::f32, given.as<double>()), DType::f32);
  return given.is<std::string>() ? in_quotes(given.as<std::string>()) : std::to_string(given.as<Expr>().evaluate({}));
}

std::string print(const GraphInfo& graph, const std::string& indent);

std::string print(const NodeInfo& node, const std::string& indent) {
  const auto attribute = [&](const std::pair<std::string, Attribute>& named) {
    const std::string key = name(named.first);
    if (const auto* plain = std::get_if<Operand>(&named.second))
      return fmt::format("{}{} = {}", key, *plain == Operand(OperandList()) ? ": ints" : "", literal(*plain));
    if (const auto* tensor = std::get_if<HostTensor>(&named.second))
      return fmt::format("{} = {} {}", key, type_of(*tensor), elements_of(*tensor));
    return fmt::format("{} = {}", key, print(*std::get<std::shared_ptr<const GraphInfo>>(named.second), indent));
  };
  const auto value = [](const std::string& text) { return text.empty() ? "\"\"" : name(text); };
  return fmt::format("{}{} = {}{}({})\n", indent, listed(node.outputs, value),
                     name(node.domain.empty() ? node.op_type : node.domain + "." + node.op_type, true),
                     node.attributes.empty() ? "" : " <" + listed(node.attributes, attribute) + "> ",
                     listed(node.inputs, value));
}

std::string print(const GraphInfo& graph, const std::string& indent) {
  std::vector<std::string> locals;
  for (const auto& [key, tensor] : graph.initializers)
    locals.push_back(fmt::format("{} {} = {}", type_of(tensor), name(key), elements_of(tensor)));
  std::ranges::transform(graph.intermediates, std::back_inserter(locals), declaration);
  std::string text =
      fmt::format("case ({}) => ({})", listed(graph.inputs, declaration), listed(graph.outputs, declaration));
  if (!locals.empty()) {
    constexpr size_t width = 110;
    const std::string in_a_line = fmt::to_string(fmt::join(locals, ", "));
    const std::string next_line = "\n" + indent + "    ";
    text += fmt::format("{}<{}>", text.size() + in_a_line.size() < width ? " " : next_line,
                        fmt::join(locals, in_a_line.size() < width ? ", " : "," + next_line));
  }
  text += " {\n";
  for (const NodeInfo& node : graph.nodes) text += print(node, indent + "  ");
  return text + indent + "}";
}

}  // namespace

std::string print_model(const Model& model) {
  const auto opset = [](const auto& entry) { return fmt::format("{} : {}", in_quotes(entry.first), entry.second); };
  return fmt::format("<ir_version: {}, opset_import: [{}]>\n{}\n", format_version(model.opsets.at("")),
                     listed(model.opsets, opset), print(model.graph, ""));
}

}  // namespace shapefuzz::onnx
