// A case under construction, and what is known of its values.
#pragma once

#include "fuzz/data.h"
#include "fuzz/generator.h"
#include "fuzz/style.h"
#include "ir/builder.h"
#include "ir/op.h"
#include "reference/frame.h"

namespace shapefuzz::fuzz {

/// What holds for a value in every call, whatever the data.
struct Facts {
  std::optional<Range> values{};  ///< Of an integer tensor's elements.
  bool overlaps = false;          ///< Several elements may share memory.
  bool frozen = false;            ///< Of a storage: PyTorch may have aliased it, so a write would be undefined.
  bool unsaved = false;           ///< Of a storage: no backward pass needs it, so autograd allows a write.
  bool exposed = false;           ///< It is returned even if a node reads it.
  bool used = false;              ///< Some node has had it as an operand.
  int readers = 0;                ///< Of its elements, since they were last written.
};

/// The draft evaluates each node as it is added, on one small call, and refuses those that cannot be judged.
class Draft {
 public:
  /// An empty case, whose calls are planned once its graph is finished.
  Draft(const GeneratorSettings& settings, Random& random);
  /// Goes on from the nodes of `start`, and keeps its calls, of which it must have one that the reference can decide.
  Draft(const GeneratorSettings& settings, Random& random, Case start);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() = default;

  Random& random() const { return *random_; }
  const Style& style() const { return style_; }
  const GeneratorSettings& settings() const { return *settings_; }
  const Case& test() const { return test_; }
  const Graph& graph() const { return test_.graph; }
  const std::vector<Node>& nodes() const { return graph().body.nodes; }
  const Type& type(ValueId id) const { return graph()[id].type; }
  const Facts& facts(ValueId id) const { return facts_[index_of(id)]; }
  bool allows(std::string_view op) const;
  bool is_differentiable() const { return differentiable_; }
  /// Whether the next input is the first, which must have the size that takes the most varied values.
  bool is_blank() const { return plans_calls_ && nodes().empty(); }
  /// Builds nodes on the draft's values without adding them.
  Builder builder(std::vector<Node>& sketched) { return {test_.graph, sketched}; }

  /// How many more ops may be added.
  int room() const { return room_; }
  void set_room(int ops) { room_ = ops; }

  /// The tensors and Python scalars so far, oldest first.
  const std::vector<ValueId>& values() const { return values_; }
  /// Makes `id` the next operand that a recipe picks, if it is of a kind that the recipe takes.
  void focus_on(std::optional<ValueId> id) { focus_ = id; }
  std::optional<ValueId> take_focus() { return std::exchange(focus_, std::nullopt); }
  void expose(ValueId id) { facts_[index_of(id)].exposed = true; }

  /// Whether an input can have these dims, which it cannot if they depend on data or are too large.
  bool can_supply(const Dims& dims) const;
  ValueId add_size();
  ValueId add_input(DType dtype, const Dims& dims, std::optional<Range> values = {});
  /// An input that never requires gradients.
  ValueId add_constant(DType dtype, const Dims& dims);
  /// A float one is positive.
  ValueId add_scalar_input(DType dtype);
  /// A parameter or a buffer, which for ONNX is an initializer.
  ValueId add_state(DType dtype, const Shape& shape);
  ValueId add_constant(HostTensor tensor);
  /// An input that is a view of the memory of the tensor input `host`.
  ValueId add_alias(ValueId host);
  /// Gives `loop` a body with its inputs, which nodes can read until they are `hidden`.
  void open_loop(Node& loop);
  void hide(ValueId id) { std::erase(values_, id); }
  /// Hides the inputs and state that were made since the graph had `count` values, if no node came to use them.
  /// Recipes prefer what is unread, so these would draw the graph away from its chains.
  void hide_leftovers(size_t count);

  /// False, with nothing added, unless the node is asked for, valid for every binding, and its result worth judging.
  bool add(Node node);
  /// For a node of an earlier case: it only has to be valid and to suit the target.
  bool restore(Node node);
  bool can_write(const Node& node, ValueId destination) const;
  /// Empty unless the node is valid for every binding.
  std::vector<Type> result_types(Node node);
  /// Removes and gives the nodes from `count` on, none of which may write.
  std::vector<Node> truncate(size_t count);

  /// Returns what nothing reads, and a few other values. Gives nothing if no input has the first size.
  std::optional<Case> finish();

 private:
  void choose_modes();
  void watch_for_triggers();
  void bind_variable(ValueId id, Range drawn_from);
  void declare_input(ValueId id, std::vector<Datum> data);
  bool admit(Node& node, bool is_new);
  bool is_small(const Dims& dims) const;
  bool suits_target(const Node& node);
  bool evaluate(const Node& node, bool judges);
  bool is_worth_judging(const Node& node) const;
  void note(const Node& node);

  const GeneratorSettings* settings_;
  Random* random_;
  Style style_;
  Case test_;
  bool plans_calls_;
  bool differentiable_ = false;
  int room_ = 0;
  std::optional<ValueId> focus_;
  std::vector<Facts> facts_;
  std::vector<ValueId> values_;
  Supplies supplies_;
  Lookout lookout_{{}, false, false};
  /// The sizes of each call so far, with upper estimates of those that depend on data. If the calls are still to be
  /// planned, one more entry has sizes that the plan must be able to reach.
  std::vector<std::vector<int64_t>> symbols_;
  double max_elements_;
  size_t probed_call_ = 0;
  reference::Frame probe_;
};

}  // namespace shapefuzz::fuzz
