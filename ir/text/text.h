// The `.sf` text format, which docs/format.md describes.
#pragma once

#include <filesystem>
#include <string>

#include "ir/case.h"

namespace shapefuzz {

inline constexpr int sf_version = 1;

/// Throws InvalidProgram with "FILE:LINE: cause". Tensors stored apart are looked for beside `path`.
Case parse_case(std::string_view text, const std::filesystem::path& path = "<text>");
Case load_case(const std::filesystem::path& path);

/// Every tensor is written out in the text.
std::string print_case(const Case& test);
/// Large tensors go into a `.safetensors` file beside `path`.
void save_case(const Case& test, const std::filesystem::path& path);

/// The declarations and nodes alone, which parse as a case without calls whose state is an input.
std::string print_graph(const Graph& graph);
std::string print_type(const Graph& graph, const Type& type);
std::string print_operand(const Graph& graph, const Operand& given);
std::string print_expr(const Graph& graph, const Expr& expr);

/// The shortest text that reads back as `value` in `dtype`: `3`, `0.1`, `-inf`, `true`.
std::string print_number(Number value, DType dtype);

/// Nested brackets around row-major `elements`.
std::string print_nested(const Shape& shape, const std::vector<std::string>& elements);

}  // namespace shapefuzz
