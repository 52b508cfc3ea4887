// The edits that the minimizer tries. Each offers a list of sites, and the search decides which of them to take.
#pragma once

#include "ir/case.h"

namespace shapefuzz::minimizer {

/// Numbers the sites that a reduction offers, and takes a run of them.
class Choices {
 public:
  Choices(size_t first, size_t count) : first_(first), count_(count) {}

  bool take_next() {
    const size_t site = offered_++;
    return site >= first_ && site - first_ < count_;
  }
  size_t offered() const { return offered_; }

 private:
  size_t first_;
  size_t count_;
  size_t offered_ = 0;
};

/// The search cleans up after a reduction and checks the result, so an edit may be invalid or leave dead code.
using Reduction = void (*)(Case&, Choices&);

// structure.cpp
void drop_calls(Case& candidate, Choices& choices);
void drop_outputs(Case& candidate, Choices& choices);
void drop_options(Case& candidate, Choices& choices);
void cut_nodes(Case& candidate, Choices& choices);
void bypass_nodes(Case& candidate, Choices& choices);
void simplify_ops(Case& candidate, Choices& choices);
void inline_branches(Case& candidate, Choices& choices);
void simplify_operands(Case& candidate, Choices& choices);
void state_to_inputs(Case& candidate, Choices& choices);

/// What `simplify_ops` tries in place of each op. A failure that survives it has nothing to do with that op.
inline constexpr std::string_view plainest_op = "add";

/// Removes the top-level nodes marked in `cut`. Their results become inputs that hold the values they had, which keeps
/// failures that depend on data alive, and the results that only they read become outputs.
void cut(Case& candidate, const std::vector<bool>& cut);

/// Which end of a tensor survives a crop. With both, the search can close in on any element.
enum class Keep : uint8_t { front, back };

// sizes.cpp
void compress_sizes(Case& candidate, Choices& choices);
template <Keep keep>
void shrink_sizes(Case& candidate, Choices& choices);
template <Keep keep>
void shrink_literal_sizes(Case& candidate, Choices& choices);
void drop_axes(Case& candidate, Choices& choices);
void freeze_symbols(Case& candidate, Choices& choices);

// data.cpp
void simplify_layouts(Case& candidate, Choices& choices);
void simplify_dtypes(Case& candidate, Choices& choices);
void simplify_values(Case& candidate, Choices& choices);

/// Lower for data that reads more easily.
int64_t value_complexity(const HostTensor& tensor);

/// Replaces the tensor that each call gives for the input at `position`.
void update_input(Case& candidate, size_t position, const std::function<HostTensor(const HostTensor&)>& update);

}  // namespace shapefuzz::minimizer
