// A user's PyTorch code as graphs, from the traces of its calls.
#pragma once

#include <filesystem>

#include "ir/case.h"

namespace shapefuzz::targets::capture {

/// The innermost frame outside PyTorch that a node was called from.
struct SourceLine {
  std::string file;
  int line = 0;
  std::string text{};
};

/// Consecutive calls that one graph describes.
struct Piece {
  Case test{};
  /// For each label that the worker gives a value, such as `output result[0]`, its place in `Graph::observed()`.
  std::map<std::string, size_t> places{};
  std::vector<ValueId> draws{};       ///< The inputs that hold what the model drew at random, or left uninitialized.
  std::vector<ValueId> escaped{};     ///< The tensors whose values Python read, and so may have branched on.
  std::string loss{};                 ///< If not empty, why the graph only approximates the code.
  std::vector<SourceLine> sources{};  ///< The `line` of a captured node is its place in this list, counted from 1.
};

/// Reads what the worker wrote into `folder`. Calls share a graph as long as their traces are equal, and a size is
/// symbolic only if the trace was seen to stay the same at two of its values. Throws InvalidProgram.
std::vector<Piece> read_pieces(const std::filesystem::path& folder);

}  // namespace shapefuzz::targets::capture
