// Matching a call of PyTorch's to the op records.
#pragma once

#include "ir/builder.h"

namespace shapefuzz::targets::capture {

struct Argument {
  enum class Passing : uint8_t { position, keyword, omitted };

  std::string name;  ///< As PyTorch's signature has it.
  Operand value;
  Passing passing;
};

/// The arguments of a call under one of the function's overloads, in the order of its parameters.
using Reading = std::vector<Argument>;

struct TorchCall {
  std::string name;  ///< `add`, `add_`, `linalg_vector_norm`.
  Spelling spelling = Spelling::function;
  std::vector<Reading> readings{};
  std::vector<ValueId> out{};
  std::vector<DType> results{};  ///< As PyTorch gave them.
};

/// The records that a call of the function `name` may be, best first.
std::vector<const OpRecord*> candidates(std::string_view name);

/// Adds the nodes for `call` as an `op`, and gives its results.
/// Throws InvalidProgram if the record does not take the arguments.
std::vector<Term> bind(Builder& builder, const TorchCall& call, const OpRecord& op, const Reading& reading);

/// The call as a node of `torch.ops.NAME`, without its results.
Node opaque_node(const TorchCall& call, std::string name);

}  // namespace shapefuzz::targets::capture
