// Python for concrete values.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/text/text.h"
#include "ir/torch/source.h"
#include "ir/torch/stored.h"

namespace shapefuzz::torch {
namespace {

constexpr size_t line_width = 100;

std::string tuple(const std::vector<std::string>& items) {
  return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
}

std::string tuple(const Shape& sizes) {
  return fmt::format("({}{})", fmt::join(sizes, ", "), sizes.size() == 1 ? "," : "");
}

bool counts_up(const std::vector<Number>& elements) {
  int64_t next = 0;
  return std::ranges::all_of(elements, [&](const Number& element) {
    return element.real() == static_cast<double>(next++) && !std::signbit(element.real());
  });
}

/// `tensor` as a view of `base`, which holds its whole storage.
std::string view_of(std::string_view base, const HostTensor& tensor) {
  const Layout& layout = tensor.layout;
  return fmt::format("{}.as_strided({}, {}, {})", base, tuple(layout.shape), tuple(layout.strides), layout.offset);
}

std::string on_device(std::string text, const Value& declared) {
  return declared.device == Device::cuda ? std::move(text) + ".cuda()" : std::move(text);
}

std::string dense_tensor(const HostTensor& tensor, const Value& declared, Stored& stored) {
  return on_device(is_worth_storing(tensor) ? spell_load(tensor, stored) : tensor_literal(tensor), declared);
}

std::string storage_literal(const HostTensor& tensor, const Value& declared, Stored& stored) {
  const int64_t count = std::ssize(*tensor.storage) / info(tensor.dtype).bytes;
  return dense_tensor({tensor.dtype, Layout::row_major({count}), tensor.storage}, declared, stored);
}

/// A contiguous literal and then a permutation, if that gives `tensor` exactly its strides.
std::optional<std::string> permuted_literal(const HostTensor& tensor, const Value& declared, Stored& stored) {
  const Layout& layout = tensor.layout;
  std::vector<int> order(layout.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](int axis) { return std::tuple(layout.strides[axis], layout.shape[axis] > 1, -axis); });
  if (layout == Layout::row_major(layout.shape)) std::ranges::sort(order);

  HostTensor dense = tensor;
  std::vector<int> inverse(order.size());
  for (int i = 0; i < layout.rank(); ++i) {
    dense.layout.shape[i] = layout.shape[order[i]];
    dense.layout.strides[i] = layout.strides[order[i]];
    inverse[order[i]] = i;
  }
  if (dense.layout != Layout::row_major(dense.shape())) return std::nullopt;
  const std::string literal = dense_tensor(dense, declared, stored);
  if (std::ranges::is_sorted(order)) return literal;
  return literal + (layout.rank() == 2 ? ".t()" : fmt::format(".permute({})", fmt::join(inverse, ", ")));
}

std::string with_grad(std::string text, const Value& declared) {
  return declared.requires_grad ? std::move(text) + ".requires_grad_()" : std::move(text);
}

}  // namespace

std::string number_literal(Number value, DType dtype) {
  if (dtype == DType::boolean) return value.integer() != 0 ? "True" : "False";
  const std::string text = print_number(value, dtype);
  return std::isfinite(value.real()) ? text : fmt::format("float(\"{}\")", text);
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    literal += c >= 0 && c < ' ' ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return literal + '"';
}

std::string dtype_literal(DType dtype) { return fmt::format("torch.{}", info(dtype).torch_name); }

std::string tensor_literal(const HostTensor& tensor) {
  const DType dtype = tensor.dtype;
  const auto typed = [&](bool implied) { return implied ? "" : ", dtype=" + dtype_literal(dtype); };
  const std::string of_values = typed(dtype == DType::f32 || dtype == DType::i64 || dtype == DType::boolean);
  const std::vector<Number> elements = tensor.elements();
  std::vector<std::string> items;
  items.reserve(elements.size());
  for (const Number& element : elements) items.push_back(number_literal(element, dtype));

  if (tensor.layout.rank() > 0 && (items.empty() || std::ranges::count(items, items[0]) == std::ssize(items))) {
    const std::string sizes = fmt::to_string(fmt::join(tensor.shape(), ", "));
    if (items.empty() || (elements[0].real() == 0 && !std::signbit(elements[0].real())))
      return fmt::format("torch.zeros({}{})", sizes, typed(dtype == DType::f32));
    if (elements[0].real() == 1) return fmt::format("torch.ones({}{})", sizes, typed(dtype == DType::f32));
    if (items.size() > 2) return fmt::format("torch.full({}, {}{})", tuple(tensor.shape()), items[0], of_values);
  }
  if (items.size() > 4 && counts_up(elements)) {
    const std::string flat = fmt::format("torch.arange({}{})", items.size(), typed(dtype == DType::i64));
    return tensor.layout.rank() == 1 ? flat : fmt::format("{}.reshape({})", flat, fmt::join(tensor.shape(), ", "));
  }
  return fmt::format("torch.tensor({}{})", print_nested(tensor.shape(), items), of_values);
}

std::string spell_tensor(const HostTensor& tensor, const Value& declared, Stored& stored) {
  const std::optional<std::string> dense = permuted_literal(tensor, declared, stored);
  return with_grad(dense ? *dense : view_of(storage_literal(tensor, declared, stored), tensor), declared);
}

std::string spell_calls(const Case& test, Stored& stored) {
  std::string text = "def calls():\n";
  std::vector<std::string> calls;
  int shared_count = 0;
  for (const Call& call : test.calls) {
    std::map<const Bytes*, int> users;
    for (const Datum& datum : call)
      if (const auto* tensor = std::get_if<HostTensor>(&datum)) ++users[tensor->storage.get()];

    std::map<const Bytes*, std::string> shared;
    std::vector<std::string> arguments;
    for (size_t i = 0; i < call.size(); ++i) {
      const Value& declared = test.graph[test.graph.body.inputs[i]];
      const auto* tensor = std::get_if<HostTensor>(&call[i]);
      if (tensor == nullptr) {
        arguments.push_back(number_literal(std::get<Number>(call[i]), declared.type.dtype));
      } else if (users[tensor->storage.get()] == 1) {
        arguments.push_back(spell_tensor(*tensor, declared, stored));
      } else {
        std::string& base = shared[tensor->storage.get()];
        if (base.empty()) {
          base = fmt::format("shared{}", shared_count++);
          text += fmt::format("    {} = {}\n", base, storage_literal(*tensor, declared, stored));
        }
        arguments.push_back(with_grad(view_of(base, *tensor), declared));
      }
    }
    calls.push_back(tuple(arguments));
  }
  const std::string one_line = fmt::format("    return [{}]\n", fmt::join(calls, ", "));
  if (one_line.size() <= line_width || calls.size() == 1) return text + one_line;
  return text + fmt::format("    return [\n        {},\n    ]\n", fmt::join(calls, ",\n        "));
}

}  // namespace shapefuzz::torch
