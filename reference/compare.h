// Judging what a target produced against what the reference allows.
#pragma once

#include <optional>

#include "reference/interpreter.h"

namespace shapefuzz::reference {

/// One value that a call produced or left behind.
struct Observation {
  Datum value;
  int storage = -1;  ///< Equal among the observations of a call that share memory.
};

std::vector<Observation> observe(std::span<const Datum> values);

/// The observations of a program that can neither write to its `arguments` nor show what shares memory.
std::vector<Observation> with_arguments(std::vector<Observation> outputs, std::span<const Datum> arguments,
                                        const Expectation& expected);

struct Mismatch {
  enum class Kind : uint8_t { count, type, shape, value, aliasing };

  Kind kind = Kind::value;
  size_t index = 0;     ///< In `Graph::observed()`.
  std::string message;  ///< Names the value, and for `value` the first bad element, its range and how many differ.
  Tensor expected;

  int64_t position = 0;  ///< Of the first bad element, in row-major order.
  Number actual{};       ///< Its value.
  size_t partner = 0;    ///< For `aliasing`: the other value.
  bool should_alias = false;
};

std::string_view name_of(Mismatch::Kind kind);

/// How much of what a target computed could be judged. Inputs that nothing writes to are compared but not counted.
struct Coverage {
  int64_t elements = 0;
  int64_t bounded = 0;  ///< Some values were ruled out.
  int64_t tight = 0;

  Coverage& operator+=(const Coverage& other);
};

/// The first difference, if any.
std::optional<Mismatch> compare(const Graph& graph, const Expectation& expected, std::span<const Observation> actual,
                                Coverage& coverage);

/// What an implementation may give for `expected`.
std::vector<Observation> sample(const Graph& graph, const Expectation& expected);

}  // namespace shapefuzz::reference
