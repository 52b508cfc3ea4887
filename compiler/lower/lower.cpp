// Walks a graph in order, decides which values go to memory, and keeps writes from changing earlier values.
#include "compiler/lower/lower.h"

#include <algorithm>
#include <bit>

#include "compiler/lower/lowering.h"
#include "ir/edit.h"
#include "ir/inline.h"

namespace shapefuzz::compiler {
namespace {

const Lowerings& lowerings() {
  static const Lowerings table = [] {
    Lowerings all;
    for (const auto add : {add_pointwise, add_reductions, add_views, add_creation, add_indexing, add_linear_algebra})
      add(all);
    return all;
  }();
  return table;
}

class GraphLowering {
 public:
  GraphLowering(const Graph& graph, bool fuse)
      : graph_(&graph),
        fuse_(fuse),
        emitter_(program_),
        values_(graph.values.size()),
        uses_left_(graph.values.size()),
        is_output_(graph.values.size()),
        observable_(written_storages(graph)) {
    for (const Node& node : graph.body.nodes) for_each_use(node, [&](ValueId id) { ++uses_left_[index_of(id)]; });
    std::vector<bool> visible(graph.values.size());
    for (const ValueId id : graph.observed()) {
      const size_t storage = index_of(graph[id].storage);
      if (visible[storage]) observable_[storage] = true;
      visible[storage] = true;
    }
    for (const ValueId id : graph.body.outputs) is_output_[index_of(id)] = true;
  }

  Program run() {
    program_.first_stride = program_.symbol_count = graph_->values.size();
    for (const ValueId id : graph_->inputs_and_state()) add_input(id);
    for (const Node& node : graph_->body.nodes) add_node(node);
    for (const ValueId id : graph_->body.outputs) program_.outputs.push_back(location(id));
    return std::move(program_);
  }

 private:
  std::variant<Placement, Scalar> location(ValueId id) const {
    const Type& type = (*graph_)[id].type;
    if (type.is_tensor) return placement_of(values_[index_of(id)]);
    return Scalar{id, type.dtype};
  }

  void add_input(ValueId id) {
    const Value& input = (*graph_)[id];
    if (input.device != Device::cpu) fail<Unsupported>("{} is not on the CPU", input.name);
    if (input.type.is_tensor) {
      Placement placement = placement_of(emitter_.allocate(input.type.dtype, input.type.dims));
      if (!input.contiguous)
        for (Expr& stride : placement.strides)
          stride = Expr::symbol(static_cast<ValueId>(program_.symbol_count++), Range::at_least(0));
      if (input.storage != id) program_.buffers.back().memory = placement_of(values_[index_of(input.storage)]).buffer;
      values_[index_of(id)] = placed(input.type.dtype, placement);
    }
    program_.inputs.push_back(location(id));
  }

  void add_node(const Node& node) {
    const auto& lower_op = lowerings()[*node.op];
    if (!lower_op) fail<Unsupported>("the compiler has no lowering for {}", node.name());
    for (const Requirement& requirement : node.requirements)
      if (!node.must_run_before(requirement)) emitter_.emit(Check{requirement, node.name()});

    const bool shared = node.aliasing == Aliasing::view && observable_[index_of((*graph_)[node.results[0]].storage)];
    Lowering lowering(*graph_, node, program_, values_, shared);
    lower_op(lowering);
    for_each_use(node, [&](ValueId id) { --uses_left_[index_of(id)]; });
    if (node.in_place)
      write(lowering.tensor(0), emitter_.cast(lowering.results().front(), lowering.dtype(0)));
    else
      for (size_t i = 0; i < lowering.results().size(); ++i) define(node, node.results[i], lowering.results()[i]);
  }

  void define(const Node& node, ValueId id, Tensor tensor) {
    const bool observable = observable_[index_of((*graph_)[id].storage)];
    const bool needs_own_memory = observable ? node.aliasing != Aliasing::view : is_output_[index_of(id)];
    if (needs_own_memory) {
      // A lowering may hand back an operand unchanged, and a view or a reshape always stands on one.
      bool borrowed = tensor->kind == Recipe::Kind::view || node.aliasing != Aliasing::fresh;
      for_each_use(node, [&](ValueId operand) { borrowed |= values_[index_of(operand)] == tensor; });
      tensor = borrowed ? emitter_.copy(tensor) : emitter_.materialize(tensor);
    } else if (!fuse_ || (uses_left_[index_of(id)] > 1 && tensor->cost > cheap)) {
      emitter_.materialize(tensor);
    }
    if (!tensor->in_memory()) pending_.push_back(id);
    values_[index_of(id)] = std::move(tensor);
  }

  void write(const Tensor& destination, const Tensor& source) {
    // A recipe that is still to be used stands for the memory as it is now.
    std::erase_if(pending_,
                  [&](ValueId id) { return uses_left_[index_of(id)] == 0 || values_[index_of(id)]->in_memory(); });
    for (const ValueId id : pending_)
      if (emitter_.interferes(values_[index_of(id)], destination, false)) emitter_.materialize(values_[index_of(id)]);
    emitter_.assign(destination, emitter_.interferes(source, destination, true) ? emitter_.copy(source) : source);
  }

  const Graph* graph_;
  bool fuse_;
  Program program_;
  Emitter emitter_;
  std::vector<Tensor> values_;
  std::vector<int> uses_left_;
  std::vector<bool> is_output_;
  std::vector<bool> observable_;  ///< Storages that are written, or that the caller sees through several values.
  std::vector<ValueId> pending_;  ///< Values that exist only as recipes.
};

}  // namespace

bool has_lowering(const OpRecord& op) { return lowerings()[op] != nullptr; }

bool can_lower(const Node& node) {
  if (has_lowering(*node.op) && !must_expand(node)) return true;
  return node.expansion && std::ranges::all_of(node.expansion->nodes, can_lower);
}

Program lower(const Graph& graph, bool fuse) { return GraphLowering(graph, fuse).run(); }

Tensor Lowering::tensor(int param) const {
  if (is_tensor(param)) return tensor(operand(param).as<ValueId>());
  const Operand& given = operand(param);
  Expr bits;
  if (given.is<ValueId>()) bits = Expr::symbol(given.as<ValueId>(), {});
  if (given.is<Expr>()) bits = given.as<Expr>();
  if (given.is<double>()) bits = std::bit_cast<int64_t>(given.as<double>());
  if (given.is<bool>()) bits = static_cast<int64_t>(given.as<bool>());
  const auto element = [bits, type = dtype(param)](Body& body, const Index&) {
    const Ref raw = body.index({bits});
    return is_float(type) ? body.apply(Opcode::bits, raw) : body.cast(raw, type);
  };
  return generate(dtype(param), {}, element, 0);
}

void Lowering::size_is_bound() {
  for (const Requirement& requirement : node().requirements)
    if (node().must_run_before(requirement)) emit(Check{requirement, node().name()});
}

}  // namespace shapefuzz::compiler
