// What the calls of a user's Python case are judged by, in the order in which the worker reports their values.
#pragma once

#include "targets/capture/capture.h"
#include "targets/checker.h"

namespace shapefuzz::targets {

/// The reference judges what the captured graphs describe. Eager's results stand in for the rest, if the target has a
/// baseline and they do not depend on random draws, which a compiler is free to make otherwise.
class PythonStandard {
 public:
  /// It starts out allowing any values of the types that `eager` gave. `checker` replays graphs.
  PythonStandard(Checker& checker, const Transcript& eager);

  /// Takes the pieces in the order of their calls.
  void add(const capture::Piece& piece);
  /// For a case that could not be captured.
  void add_uncaptured(std::string_view reason);

  Outcome judge(const Transcript& transcript) const;

 private:
  /// Gives the reason if the reference cannot speak for the calls of `piece`.
  std::string apply_reference(const capture::Piece& piece);
  /// To the next call: to all its values if there is a `reason`, and else to those that the reference cannot know.
  void apply_baseline(const capture::Piece& piece, std::string_view reason);
  void narrow_to_eager(size_t call, size_t index, DType coarsest, std::string_view reason);
  bool replay_fails(const Case& test) const;

  Checker* checker_;
  const Transcript* eager_;
  std::vector<Graph> outlines_;
  std::vector<reference::Expectation> expected_;
  size_t next_call_ = 0;
  Outcome methods_;
};

}  // namespace shapefuzz::targets
