// A case as PyTorch source: the text that workers run, repros hold and `gen --format torch` writes.
#pragma once

#include <string>

#include "ir/case.h"

namespace shapefuzz::torch {

/// Tensors that are too large for literals, by a name that follows from their elements. The source loads each from a
/// file; see ir/torch/stored.h.
using Stored = std::map<std::string, HostTensor>;

struct Source {
  /// Defines `model` and `calls()`, given that `torch` is imported.
  std::string text;
  /// For each line of `text`, the top-level node that it spells, or -1.
  std::vector<int> node_of_line;
  Stored stored{};
};

Source spell(const Case& test);

/// A whole Python case: the import, the configuration that the case's options ask for, `model`, `calls`, `options`
/// and perhaps `build`. `backend` is a Python expression, or empty for the default. Options of other targets are left
/// out.
Source spell_file(const Case& test, std::string_view backend = {}, Device device = Device::cpu);

/// The options that `spell_file` sets: the case's own, and those that its calls need.
Options file_options(const Case& test);

/// Whether `key` is one of the options that `spell_file` reads.
bool is_option(std::string_view key);

std::string number_literal(Number value, DType dtype);
std::string string_literal(std::string_view text);
std::string dtype_literal(DType dtype);
/// A contiguous tensor with the elements of `tensor`.
std::string tensor_literal(const HostTensor& tensor);

/// The definition of `calls()`, and for each tensor of the state an expression that builds it.
std::string spell_calls(const Case& test, Stored& stored);
std::string spell_tensor(const HostTensor& tensor, const Value& declared, Stored& stored);

}  // namespace shapefuzz::torch
