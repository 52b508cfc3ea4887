// Walks a graph in order, decides which values go to memory, and keeps writes from changing earlier values.
#include "compiler/lower/lower.h"

#include <algorithm>
#include <bit>

#include "compiler/lower/lowering.h"
#include "ir/edit.h"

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
        observable_(written_storages(graph)),
        layout_is_read_(graph.values.size()) {
    const auto observe = [&](ValueId id) { observable_[index_of(graph[id].storage)] = true; };
    for_each_node(graph.body, [&](const Node& node) {
      for (const Region& region : node.regions) std::ranges::for_each(region.outputs, observe);
      if (node.op->name == "loop") for_each_use(node.operands[1], observe);
      if (!reads_layout(node)) return;
      const ValueId storage = graph[node.operands[0].as<ValueId>()].storage;
      observable_[index_of(storage)] = layout_is_read_[index_of(storage)] = true;
    });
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
    program_.first_own_symbol = program_.symbol_count = graph_->values.size();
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
      Placement placement = emitter_.reserve(input.type.dtype, input.type.dims, input.contiguous);
      if (layout_is_read_[index_of(input.storage)])  // The buffer is then the whole storage.
        for (Expr* unknown : {&placement.offset, &program_.buffers.back().count})
          *unknown = Expr::symbol(program_.add_symbol(), Range::at_least(0));
      if (input.storage != id) program_.buffers.back().memory = placement_of(values_[index_of(input.storage)]).buffer;
      values_[index_of(id)] = placed(input.type.dtype, placement);
    }
    program_.inputs.push_back(location(id));
  }

  void add_node(const Node& node) {
    if (!has_lowering(*node.op)) fail<Unsupported>("the compiler has no lowering for {}", node.name());
    for (const Requirement& requirement : node.requirements)
      if (!node.must_run_before(requirement)) emitter_.emit(Check{requirement, node.name()});
    if (!node.regions.empty()) {
      add_control_flow(node);
      return;
    }

    const bool shared = node.aliasing == Aliasing::view && observable_[index_of((*graph_)[node.results[0]].storage)];
    Lowering lowering(*graph_, node, program_, values_, shared);
    lowerings()[*node.op](lowering);
    for_each_use(node, [&](ValueId id) { --uses_left_[index_of(id)]; });
    if (node.in_place)
      write(lowering.tensor(0), emitter_.cast(lowering.results().front(), lowering.dtype(0)));
    else
      for (size_t i = 0; i < lowering.results().size(); ++i) define(node, node.results[i], lowering.results()[i]);
  }

  /// Results and carried values are aliases of what the regions yield, as in Python.
  void add_control_flow(const Node& node) {
    // What went into memory inside a region would be missing after it, in a call that passes the region by.
    for (const ValueId id : std::exchange(pending_, {}))
      if (uses_left_[index_of(id)] > 0) emitter_.materialize(values_[index_of(id)]);
    for (const ValueId id : node.results) {
      const Value& result = (*graph_)[id];
      const Placement placement = emitter_.reserve(result.type.dtype, result.type.dims, result.contiguous);
      program_.buffers.back().memory = any_memory;
      values_[index_of(id)] = placed(result.type.dtype, placement);
    }
    if (node.op->name == "loop")
      add_loop(node);
    else
      add_branch(node);
  }

  void hand_over(const std::vector<ValueId>& sources, const Node& node) {
    Alias alias;
    for (size_t i = 0; i < sources.size(); ++i) {
      const Tensor& source = values_[index_of(sources[i])];
      const bool dense = (*graph_)[node.results[i]].contiguous;
      alias.moves.push_back({placement_of(values_[index_of(node.results[i])]),
                             placement_of(dense ? emitter_.contiguous(source) : source)});
    }
    emitter_.emit(std::move(alias));
  }

  void add_region(const Region& region, const Node& node) {
    for (const Node& nested : region.nodes) add_node(nested);
    hand_over(region.outputs, node);
    pending_.clear();
  }

  void add_branch(const Node& node) {
    const ValueId condition = program_.add_symbol();
    emitter_.read_scalar(emitter_.cast(Lowering(*graph_, node, program_, values_, false).tensor(0), DType::boolean),
                         condition);
    const int other = program_.label_count++;
    const int end = program_.label_count++;
    emitter_.emit(Jump{other, Expr::symbol(condition, {})});
    add_region(node.regions[0], node);
    emitter_.emit(Jump{end});
    emitter_.emit(Label{other});
    add_region(node.regions[1], node);
    emitter_.emit(Label{end});
  }

  void add_loop(const Node& node) {
    const NodeView loop(*graph_, node);
    const Region& body = node.regions[0];
    hand_over(loop.list(1), node);
    for (size_t i = 0; i < node.results.size(); ++i)
      values_[index_of(body.inputs[i + 1])] = values_[index_of(node.results[i])];
    const ValueId counter = body.inputs[0];
    const Expr done = Expr::symbol(counter, {});  // Without the counter's range, which its last value is past.
    const int head = program_.label_count++;
    const int end = program_.label_count++;
    emitter_.emit(Assign{counter, 0});
    emitter_.emit(Label{head});
    emitter_.emit(Jump{end, loop.size(0) - done});
    auto buffer = static_cast<BufferId>(program_.buffers.size());
    add_region(body, node);
    // The next iteration needs memory of its own, since the carried values may still lie in this one's.
    for (; buffer < std::ssize(program_.buffers); ++buffer) emitter_.emit(Release{buffer});
    emitter_.emit(Assign{counter, done + 1});
    emitter_.emit(Jump{head});
    emitter_.emit(Label{end});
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
  std::vector<bool> layout_is_read_;
  std::vector<ValueId> pending_;  ///< Values that exist only as recipes.
};

}  // namespace

bool has_lowering(const OpRecord& op) { return lowerings()[op] != nullptr || op.regions > 0; }

bool reads_layout(const Node& node) { return node.op->name == "as_strided" || node.op->name.starts_with("sym_"); }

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
