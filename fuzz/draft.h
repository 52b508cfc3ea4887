// A case under construction, and what is known of its values.
#pragma once

#include "fuzz/data.h"
#include "fuzz/generator.h"
#include "ir/op.h"
#include "reference/frame.h"

namespace shapefuzz::fuzz {

/// What holds for a value in every call, whatever the data.
struct Facts {
  std::optional<Range> values{};  ///< Of an integer tensor's elements.
  bool overlaps = false;          ///< Several elements may share memory.
  bool frozen = false;            ///< Of a storage: PyTorch may have aliased it, so a write would be undefined.
  bool unsaved = false;           ///< Of a storage: no backward pass needs it, so autograd allows a write.
  int readers = 0;
};

/// The draft evaluates each node as it is added, on the first calls, and refuses those that cannot be judged.
class Draft {
 public:
  Draft(const GeneratorSettings& settings, Random& random);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() = default;

  Random& random() const { return *random_; }
  const Graph& graph() const { return test_.graph; }
  const Type& type(ValueId id) const { return graph()[id].type; }
  const Facts& facts(ValueId id) const { return facts_[index_of(id)]; }
  const GeneratorSettings& settings() const { return *settings_; }
  bool allows(std::string_view op) const;

  /// The tensors and Python scalars so far, oldest first.
  const std::vector<ValueId>& values() const { return values_; }

  /// Whether an input can have these dims, which it cannot if they depend on data or are too large.
  bool can_supply(const Dims& dims) const;
  ValueId add_size();
  ValueId add_input(DType dtype, const Dims& dims, std::optional<Range> values = {});
  /// An input that never requires gradients.
  ValueId add_constant(DType dtype, const Dims& dims);
  ValueId add_scalar_input(DType dtype);
  /// An initializer, for an ONNX node.
  ValueId add_constant(HostTensor tensor);
  /// An input that is a view of the memory of the tensor input `host`.
  ValueId add_alias(ValueId host);

  /// False, with nothing added, unless the node is valid for every binding and its result worth judging.
  bool add(Node node);
  bool can_write(const Node& node, ValueId destination) const;
  /// Empty unless the node is valid for every binding.
  std::vector<Type> result_types(Node node);
  /// Removes the nodes from `count` on, none of which may be in place.
  void truncate(size_t count);

  /// Returns what nothing reads, and a few other values. Gives nothing if no input has the first size.
  std::optional<Case> finish();

 private:
  void adopt(const Case& start);
  void declare_input(ValueId id, std::vector<Datum> data);
  void note(const Node& node);
  int64_t estimate(const Node& node, std::span<const int64_t> symbols) const;
  std::optional<Range> values_after(const Node& node) const;
  bool is_small(const Dims& dims) const;
  bool suits_target(const Node& node);
  bool is_worth_judging(const Node& node) const;

  const GeneratorSettings* settings_;
  Random* random_;
  Case test_;
  std::vector<Facts> facts_;
  std::vector<ValueId> values_;
  /// For each call: the inputs' sizes, and an upper estimate of each integer that depends on data.
  std::vector<std::vector<int64_t>> symbols_;
  std::vector<reference::Frame> probes_;
  int64_t max_elements_;
  bool differentiable_ = false;
};

}  // namespace shapefuzz::fuzz
