// The ways in which a job can fail without anything being wrong with the compiler under test.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace shapefuzz {

/// The program is at fault: malformed text, a type error, an index out of range.
struct InvalidProgram : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The program is valid, but uses something that this component does not implement.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The request is at fault: an unknown target, option or op name.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The environment is at fault: a target does not start, a file cannot be written.
struct Untestable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> message, Args&&... args) {
  fail<InvalidProgram>(message, std::forward<Args>(args)...);
}

}  // namespace shapefuzz
