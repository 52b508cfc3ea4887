// Input synthesis: layouts and values.
#pragma once

#include <map>
#include <optional>

#include "fuzz/random.h"
#include "ir/case.h"

namespace shapefuzz::fuzz {

/// How the elements of one input are drawn, in every call.
class Distribution {
 public:
  /// An integer input stays within `allowed`, if that is given. Otherwise `special` mixes in boundary values.
  Distribution(Random& random, DType dtype, std::optional<Range> allowed, bool special);

  HostTensor draw(Random& random, Layout layout, bool may_be_special = true) const;
  /// Of an integer or bool input: a range that holds every element.
  Range range() const { return range_; }

 private:
  /// Floats are whole multiples of `1 / parts`. Few digits keep the text of a case short.
  struct Grid {
    Range multiples;
    double parts;
    bool bell = false;    ///< Denser in the middle.
    bool scaled = false;  ///< Times a power of two of its own.
  };

  double real(Random& random) const;

  DType dtype_;
  Range range_;
  Grid grid_{};
  double special_share_ = 0;
  double true_share_ = 0.5;
};

/// How one input is laid out. The default is row-major.
class Arrangement {
 public:
  static Arrangement random(Random& random, int rank, bool strided);

  Layout layout(const Shape& shape) const;
  bool is_contiguous() const { return order_.empty(); }
  bool overlaps() const { return repeated_.has_value(); }

 private:
  std::vector<int> order_;       ///< The axes from innermost to outermost. Empty for row-major.
  std::optional<int> repeated_;  ///< An axis of stride 0.
  int64_t step_ = 1;             ///< Between the elements of the innermost axis.
  int64_t padding_ = 0;          ///< After each run of them.
  int64_t offset_ = 0;
};

/// An input that is a view of an earlier one.
struct Alias {
  enum class Part : uint8_t { whole, transposed, all_but_first, all_but_last, last_row };

  ValueId host;
  Part part;

  static Alias random(Random& random, ValueId host, const Dims& dims);

  Dims dims(Dims of_host) const;
  Layout layout(Layout of_host) const;
};

/// Where one tensor input gets its data.
struct Supply {
  Distribution values;
  Arrangement arrangement;
  std::optional<Alias> alias{};
};

using Supplies = std::map<ValueId, Supply>;

/// The least and the greatest element that an integer input has in any call, if it has any.
std::optional<Range> values_seen(const Case& test, size_t input);

/// Whether several elements may share memory.
bool may_overlap(const Layout& layout);

}  // namespace shapefuzz::fuzz
