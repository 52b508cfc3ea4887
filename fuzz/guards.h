// A model of when a compiler that specializes, as torch.compile does, compiles a graph again. It only has to be right
// most of the time: a wrong guess costs a recompile, or misses one.
#pragma once

#include "ir/case.h"

namespace shapefuzz::fuzz {

/// All of a call but its tensors' elements.
struct Binding {
  /// Indexed by ValueId: sizes, scalar arguments (a float in tenths), and estimates of what depends on data.
  std::vector<int64_t> symbols;
  bool plain = false;  ///< Every input is row-major and has memory of its own, whatever its declaration allows.

  bool operator==(const Binding&) const = default;
};

class Guards {
 public:
  /// Goes by the case's graph and its `dynamic` option.
  explicit Guards(const Case& test);

  /// Whether code that was compiled for an earlier call serves this one.
  bool admit(const Binding& call) const;
  void compile(const Binding& call);

  /// Whether the first compile is for one shape, and only a second one makes sizes symbolic.
  bool start_static() const { return mode_ == Mode::automatic; }
  /// Whether each value of this size or argument gets code of its own.
  bool pin(ValueId variable) const;
  /// Whether the graph itself has something to guard on: a branch, a loop, or an argument that becomes a constant.
  bool are_explicit() const { return has_branches_ || !pinned_.empty(); }
  /// Whether two dims of the inputs are equal in this call alone, which the compiler takes for a rule.
  bool see_coincidence(const Binding& call) const;

 private:
  enum class Mode : uint8_t { symbolic, marked, automatic, fixed };

  struct Compiled {
    Binding call;
    Shape decisions;
    bool is_static;
  };

  void study(const Graph& graph, const Node& node);
  Shape decisions(const Binding& call) const;
  bool serves(const Compiled& code, const Binding& call) const;

  Mode mode_ = Mode::automatic;
  std::vector<ValueId> variables_;
  std::vector<ValueId> pinned_;
  Dims input_dims_;
  Dims sizes_;        ///< Code is for 0, for 1, or for the rest.
  Dims differences_;  ///< Code is for one sign.
  Dims counts_;       ///< Code is for one value.
  bool has_branches_ = false;
  std::vector<Compiled> compiled_;
};

/// The sizes and scalar arguments, which each call gives a value.
std::vector<ValueId> variables_of(const Graph& graph);

}  // namespace shapefuzz::fuzz
