// Running a case once, for the values inside it or to see that it is valid.
#pragma once

#include "minimizer/minimize.h"
#include "reference/frame.h"

namespace shapefuzz::minimizer {

struct Spectator {
  using Look = std::function<void(size_t call, size_t node, const reference::Frame&)>;

  std::function<void(size_t call, const reference::Frame&)> at_start{};
  Look before{};            ///< Each top-level node, whose operands the frame holds.
  Look after{};             ///< The frame also holds its results, and those of the nested nodes that ran.
  size_t nodes = SIZE_MAX;  ///< How many to run.
};

/// Runs the reference, but settles on one value for each element after every node, so that bounds cannot grow over a
/// deep model, and holds only the tensors that are still to be read. Opaque ops run in `baseline`, and give tensors of
/// the shapes that they really have.
///
/// Throws InvalidProgram. Returns false if it had to make some values up, in which case it vouches for nothing.
bool rehearse(const Case& test, const Baseline& baseline, const Spectator& spectator = {});

/// One of the values that `id` may hold.
Datum datum_of(const Graph& graph, const reference::Frame& frame, ValueId id);

}  // namespace shapefuzz::minimizer
