// The edits that the minimizer tries. Each offers a list of sites, and the search decides which of them to take.
#pragma once

#include "ir/case.h"

namespace shapefuzz::minimizer {

/// Numbers the sites that a reduction offers, and takes one.
class Choices {
 public:
  Choices(size_t site, int variant) : site_(site), variant_(variant) {}

  /// A site may have several ways to one end. The first that gives a valid and smaller case stands for the site.
  bool take_next(int variants = 1) {
    if (offered_++ != site_) return false;
    variants_ = variants;
    return true;
  }
  int variant() const { return variant_; }
  /// Of the site that was taken. 0 if there were too few.
  int variants() const { return variants_; }

 private:
  size_t site_;
  int variant_;
  size_t offered_ = 0;
  int variants_ = 0;
};

/// The search cleans up after a reduction and checks the result, so an edit may be invalid or leave dead code. It must
/// not change a storage, since candidates share them.
using Reduction = void (*)(Case&, Choices&);

// structure.cpp
void drop_calls(Case& candidate, Choices& choices);
void drop_earlier_calls(Case& candidate, Choices& choices);
void drop_outputs(Case& candidate, Choices& choices);
void drop_options(Case& candidate, Choices& choices);
void bypass_nodes(Case& candidate, Choices& choices);
void simplify_ops(Case& candidate, Choices& choices);
void state_to_inputs(Case& candidate, Choices& choices);
/// `position` is in the state.
void move_to_inputs(Case& candidate, size_t position);

/// What `simplify_ops` tries in place of each op. A failure that survives it has nothing to do with that op.
inline constexpr std::string_view plainest_op = "add";

// regions.cpp
void inline_regions(Case& candidate, Choices& choices);
void drop_yields(Case& candidate, Choices& choices);
void cut_nested(Case& candidate, Choices& choices);

// operands.cpp
void default_operands(Case& candidate, Choices& choices);
void simplify_operands(Case& candidate, Choices& choices);
void freeze_symbols(Case& candidate, Choices& choices);

Operand literal(const Number& number);

/// Which end of a tensor survives a crop. With both, the search can close in on any element.
enum class Keep : uint8_t { front, back };

// sizes.cpp
/// To 2, 3, 4, ...: enough in the common case, where all that matters is which sizes are equal and which are 1.
void compress_sizes(Case& candidate, Choices& choices);
/// To 1.
void collapse_sizes(Case& candidate, Choices& choices);
/// One number, wherever it is a size.
template <Keep keep>
void shrink_sizes(Case& candidate, Choices& choices);
/// One symbol in one call.
template <Keep keep>
void shrink_bindings(Case& candidate, Choices& choices);
/// One literal axis of one input.
template <Keep keep>
void shrink_axes(Case& candidate, Choices& choices);

// ranks.cpp
void drop_common_axes(Case& candidate, Choices& choices);
void drop_axes(Case& candidate, Choices& choices);

/// From the simplest. The first three are equally easy to read.
enum class Fill : uint8_t { zeros, ones, count, rounded };

// data.cpp
void simplify_layouts(Case& candidate, Choices& choices);
void simplify_dtypes(Case& candidate, Choices& choices);
template <Fill fill>
void refill(Case& candidate, Choices& choices);

/// f32, i64 or bool, which PyTorch's literals have without being told.
DType plain_dtype(DType dtype);
/// Lower for data that reads more easily.
int64_t value_complexity(const HostTensor& tensor);

}  // namespace shapefuzz::minimizer
