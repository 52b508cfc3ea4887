#pragma once

#include <array>
#include <set>

#include "reference/compare.h"

namespace shapefuzz::targets {

enum class Verdict : uint8_t { pass, wrong, crash, hang, unsupported, invalid, inconclusive };

inline constexpr std::array all_verdicts{Verdict::pass,        Verdict::wrong,   Verdict::crash,       Verdict::hang,
                                         Verdict::unsupported, Verdict::invalid, Verdict::inconclusive};

std::string_view name_of(Verdict verdict);
constexpr bool is_failure(Verdict verdict) {
  return verdict == Verdict::wrong || verdict == Verdict::crash || verdict == Verdict::hang;
}

/// What says which values are right, from the surest to the least sure. Only the bounds are a proof.
enum class Method : uint8_t { bounds, spread, baseline };

std::string_view name_of(Method method);

/// What came of running one case on one target.
struct Outcome {
  Verdict verdict = Verdict::pass;
  std::string message{};  ///< One line.
  std::string detail{};   ///< A traceback, or the end of the worker's log.
  /// Of a failure: what stays the same while the case shrinks. It holds no sizes, names or values.
  std::string signature{};
  /// Of an error that the target raised: a piece of its text by which a repro can recognize it.
  std::string marker{};
  /// The target's baseline fails too, so the fault is in its kernels or in our reference, not in the compiler.
  bool baseline_fails = false;

  std::optional<size_t> call{};  ///< Where it failed.
  std::optional<size_t> node{};  ///< The top-level node that the target pointed at.
  std::optional<reference::Mismatch> mismatch{};

  double timeout_seconds = 0;  ///< What each call was allowed.
  int64_t calls_judged = 0;
  reference::Coverage coverage{};
  Method method = Method::bounds;      ///< The least sure one that any value needed.
  std::string method_reason{};         ///< Why the bounds did not do.
  std::set<std::string> opaque_ops{};  ///< Those of the case that the IR has no record for.

  bool failed() const { return is_failure(verdict); }
  bool fails_like(const Outcome& other) const {
    return failed() && verdict == other.verdict && signature == other.signature;
  }
  bool ran_out_of_memory() const;
  void note_opaque_ops(const Graph& graph);
  /// Notes that `used` judged some values.
  void judged_by(Method used, std::string_view reason);
};

/// The words of an error message that do not vary with the program: none with a digit, and nothing in brackets.
std::string stable_words(std::string_view message);
/// The longest stretch of an error message that has no digits or brackets.
std::string stable_stretch(std::string_view message);

}  // namespace shapefuzz::targets
