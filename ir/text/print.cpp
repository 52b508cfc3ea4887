#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ir/files.h"
#include "ir/onnx/node.h"
#include "ir/op.h"
#include "ir/text/safetensors.h"
#include "ir/text/text.h"

namespace shapefuzz {
namespace {

constexpr int64_t max_inline_elements = 4096;

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') result += '\\';
    result += c == '\n' ? 'n' : c;
  }
  return result + '"';
}

std::string range_text(Range range, Range implied) {
  if (range == implied) return "";
  const auto end = [](int64_t value, int64_t open) { return value == open ? "" : std::to_string(value); };
  return fmt::format(" in {}..{}", end(range.lo, Range{}.lo), end(range.hi, Range{}.hi));
}

std::string onnx_suffix(const OnnxCall& call) {
  std::string text = fmt::format(" @{}", call.opset);
  if (!call.domain.empty()) text += " " + in_quotes(call.domain);
  for (size_t i = 0; i < call.outputs.size(); ++i)
    if (!call.outputs[i]) text += fmt::format(" omitting {}", i);
  return text;
}

/// Most data is whole thousandths, which print several times faster as integers. False for any other number.
bool append_thousandths(double real, DType dtype, std::string& text) {
  const double magnitude = std::abs(real);
  if (!(magnitude < 1000)) return false;
  const auto count = static_cast<int>(((magnitude * 2000) + 1) / 2);
  const double read = count / 1000.0;
  if ((dtype == DType::f64 ? read : static_cast<float>(read)) != magnitude) return false;
  if (std::signbit(real)) text += '-';
  for (int place = count < 10'000 ? 1000 : count < 100'000 ? 10'000 : 100'000; place >= 1000; place /= 10)
    text += static_cast<char>('0' + (count / place % 10));
  text += '.';
  text += static_cast<char>('0' + (count / 100 % 10));
  if (count % 100 != 0) text += static_cast<char>('0' + (count / 10 % 10));
  if (count % 10 != 0) text += static_cast<char>('0' + (count % 10));
  return true;
}

std::string shortest(double real, DType dtype) {
  if (dtype == DType::f64) return fmt::to_string(real);
  // Readers go by way of f64, which for a few f32 values rounds the shortest text to a neighbor.
  const std::string text = fmt::to_string(static_cast<float>(real));
  double read = 0;
  std::from_chars(text.data(), text.data() + text.size(), read);
  return static_cast<float>(read) == real ? text : fmt::to_string(real);
}

void append_number(Number value, DType dtype, std::string& text) {
  if (dtype == DType::boolean) {
    text += value.integer() != 0 ? "true" : "false";
  } else if (!is_float(dtype)) {
    const fmt::format_int digits(value.integer());
    text.append(digits.data(), digits.size());
  } else if (const double real = value.real(); !append_thousandths(real, dtype, text)) {
    const std::string digits = std::isnan(real) ? "nan" : shortest(real, dtype);
    text.append(digits).append(digits.find_first_of(".ein") == std::string::npos ? ".0" : "");
  }
}

template <class AppendElement>
void append_nested(std::span<const int64_t> shape, std::string& text, const AppendElement& append_element) {
  if (shape.empty()) {
    append_element();
    return;
  }
  text += '[';
  for (int64_t i = 0; i < shape.front(); ++i) {
    if (i > 0) (text += ',') += ' ';
    shape.size() == 1 ? append_element() : append_nested(shape.subspan(1), text, append_element);
  }
  text += ']';
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(&graph) { line("shapefuzz {}", sf_version); }

  /// Makes the text refer to large tensors by key, and leaves them in `stored_apart()`.
  void store_apart_in(std::string file) { tensor_file_ = std::move(file); }
  const std::map<std::string, HostTensor>& stored_apart() const { return stored_apart_; }

  std::string graph_text() {
    declarations(graph_->inputs_and_state());
    nodes(graph_->body, "return", 0);
    return std::move(text_);
  }

  std::string case_text(const Case& test) {
    for (const auto& [key, value] : test.options) {
      const bool bare = !value.empty() && value.find_first_of(" \t\r\n#\"") == std::string::npos;
      line("option {} = {}", key, bare ? value : in_quotes(value));
    }
    if (!test.grad_enabled) line("no_grad");
    declarations(graph_->body.inputs);
    for (size_t i = 0; i < test.state.size(); ++i) {
      const Value& value = (*graph_)[graph_->state[i]];
      line("{} {} = {}", value.is_parameter ? "parameter" : "buffer", declaration(graph_->state[i]),
           tensor(std::get<HostTensor>(test.state[i]), value.name));
    }
    line("");
    nodes(graph_->body, "return", 0);
    for (size_t i = 0; i < test.calls.size(); ++i) call(test, i);
    return std::move(text_);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  std::string names(const std::vector<ValueId>& ids) const {
    std::string text;
    for (const ValueId id : ids) text += (text.empty() ? "" : ", ") + (*graph_)[id].name;
    return text;
  }

  std::string declaration(ValueId id) const {
    const Value& value = (*graph_)[id];
    std::string text = fmt::format("{}: {}", value.name, print_type(*graph_, value.type));
    if (value.type.is_int()) text += range_text(value.type.range, {});
    if (value.type.is_tensor && !value.contiguous) text += " strided";
    if (value.storage != id) text += " aliases " + (*graph_)[value.storage].name;
    if (value.requires_grad) text += " requires_grad";
    if (value.device == Device::cuda) text += " cuda";
    if (value.elements) text += " holding " + print_operand(*graph_, *value.elements);
    return text;
  }

  void declarations(const std::vector<ValueId>& inputs) {
    if (graph_->autocast) line("autocast {}", name_of(*graph_->autocast));
    for (const ValueId id : graph_->sizes)
      line("size {}{}", (*graph_)[id].name, range_text((*graph_)[id].type.range, Range::at_least(0)));
    for (const ValueId id : inputs) line("input {}", declaration(id));
  }

  std::vector<std::string> operands(const Node& node) const {
    std::vector<std::string> items;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      std::string_view label;
      if (node.opaque || node.onnx) {
        const std::vector<std::string>& keywords = node.onnx ? node.onnx->attributes : node.opaque->keywords;
        const size_t positional = node.operands.size() - keywords.size();
        if (i >= positional) label = keywords[i - positional];
      } else if (const Param& param = node.op->params[i]; param.fallback) {
        if (node.operands[i] == *param.fallback) continue;
        label = param.name;
      } else if (items.size() < i) {  // It follows an operand that was left out.
        label = param.name;
      }
      items.push_back(fmt::format("{}{}{}", label, label.empty() ? "" : "=", print_operand(*graph_, node.operands[i])));
    }
    if (!node.out.empty())
      items.push_back(fmt::format(fmt::runtime(node.out.size() == 1 ? "out={}" : "out=[{}]"), names(node.out)));
    return items;
  }

  void nodes(const Region& region, std::string_view last, int depth) {
    const std::string indent(static_cast<size_t>(depth) * 2, ' ');
    for (const Node& node : region.nodes) {
      text_ += indent + names(node.results) + (node.results.empty() ? "" : " = ");
      text_ += fmt::format("{}({})", node.name(), fmt::join(operands(node), ", "));
      if (node.onnx) text_ += onnx_suffix(*node.onnx);
      if (node.spelling != Spelling::function) text_ += node.spelling == Spelling::method ? " @method" : " @symbol";
      for (const Region& nested : node.regions) {
        if (!nested.inputs.empty()) text_ += " as " + names(nested.inputs);
        text_ += &nested == node.regions.data() ? " {\n" : " else {\n";
        nodes(nested, "yield", depth + 1);
        text_ += indent + "}";
      }
      for (size_t i = 0; i < node.results.size(); ++i)
        text_ += (i == 0 ? " : " : ", ") + print_type(*graph_, (*graph_)[node.results[i]].type);
      text_ += '\n';
    }
    line("{}{}{}{}", indent, last, region.outputs.empty() ? "" : " ", names(region.outputs));
  }

  std::string elements(const HostTensor& tensor, const std::string& key) {
    if (tensor_file_ && tensor.layout.count() > max_inline_elements) {
      stored_apart_.emplace(key, tensor);
      return fmt::format("load {} {}", in_quotes(*tensor_file_), in_quotes(key));
    }
    const Bytes bytes = tensor.packed();
    if (bytes.empty()) return "[]";
    const HostTensor dense{tensor.dtype, {}, std::make_shared<Bytes>(bytes)};
    if (std::equal(bytes.begin() + info(tensor.dtype).bytes, bytes.end(), bytes.begin()))
      return print_number(dense.load(0), tensor.dtype);
    std::string text;
    text.reserve(tensor.layout.count() * 8);
    int64_t next = 0;
    append_nested(tensor.shape(), text, [&] { append_number(dense.load(next++), tensor.dtype, text); });
    return text;
  }

  std::string tensor(const HostTensor& tensor, const std::string& key) {
    std::string text = elements(tensor, key);
    if (tensor.layout.strides != Layout::row_major(tensor.shape()).strides)
      text += fmt::format(" strides [{}]", fmt::join(tensor.layout.strides, ", "));
    if (tensor.layout.offset != 0) text += fmt::format(" offset {}", tensor.layout.offset);
    return text;
  }

  void call(const Case& test, size_t index) {
    const std::vector<int64_t> symbols = bind_symbols(*graph_, test.arguments(index));
    std::vector<std::string> sizes;
    for (const ValueId id : graph_->sizes)
      sizes.push_back(fmt::format(" {}={}", (*graph_)[id].name, symbols[index_of(id)]));
    line("\ncall{}", fmt::join(sizes, ","));

    std::map<const Bytes*, std::string> hosts;
    for (size_t i = 0; i < test.calls[index].size(); ++i) {
      const Value& input = (*graph_)[graph_->body.inputs[i]];
      if (const auto* given = std::get_if<HostTensor>(&test.calls[index][i])) {
        const auto [host, is_first] = hosts.try_emplace(given->storage.get(), input.name);
        line("  {} = {}{}", input.name, tensor(*given, fmt::format("{}.{}", index + 1, input.name)),
             is_first ? "" : " in " + host->second);
      } else {
        line("  {} = {}", input.name, print_number(std::get<Number>(test.calls[index][i]), input.type.dtype));
      }
    }
  }

  const Graph* graph_;
  std::string text_;
  std::optional<std::string> tensor_file_;
  std::map<std::string, HostTensor> stored_apart_;
};

}  // namespace

std::string print_number(Number value, DType dtype) {
  std::string text;
  append_number(value, dtype, text);
  return text;
}

std::string print_nested(const Shape& shape, const std::vector<std::string>& elements) {
  std::string text;
  const std::string* next = elements.data();
  append_nested(shape, text, [&] { text += *next++; });
  return text;
}

std::string print_expr(const Graph& graph, const Expr& expr) {
  return expr.str([&](ValueId id) { return graph[id].name; });
}

std::string print_operand(const Graph& graph, const Operand& given) {
  if (given.is<None>()) return "none";
  if (given.is<ValueId>()) return graph[given.as<ValueId>()].name;
  if (given.is<Expr>()) return print_expr(graph, given.as<Expr>());
  if (given.is<double>()) return print_number(given.as<double>(), DType::f64);
  if (given.is<bool>()) return print_number(given.as<bool>(), DType::boolean);
  if (given.is<DType>()) return std::string(name_of(given.as<DType>()));
  if (given.is<std::string>()) return in_quotes(given.as<std::string>());
  std::vector<std::string> items;
  for (const Operand& item : given.as<OperandList>()) items.push_back(print_operand(graph, item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string print_type(const Graph& graph, const Type& type) {
  if (!type.is_tensor && type.dtype == DType::boolean) return "bool";
  if (!type.is_tensor) return type.is_int() ? "int" : "float";
  std::vector<std::string> dims;
  for (const Expr& dim : type.dims) dims.push_back(print_expr(graph, dim));
  return fmt::format("{}[{}]", name_of(type.dtype), fmt::join(dims, ", "));
}

std::string print_graph(const Graph& graph) { return Printer(graph).graph_text(); }

std::string print_case(const Case& test) { return Printer(test.graph).case_text(test); }

void save_case(const Case& test, const std::filesystem::path& path) {
  const std::filesystem::path tensor_file = std::filesystem::path(path).replace_extension(".safetensors");
  Printer printer(test.graph);
  printer.store_apart_in(tensor_file.filename());
  const std::string text = printer.case_text(test);
  if (!printer.stored_apart().empty()) save_safetensors(printer.stored_apart(), tensor_file);
  write_file(path, text);
}

}  // namespace shapefuzz
