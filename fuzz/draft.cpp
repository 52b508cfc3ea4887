#include "fuzz/draft.h"

#include <algorithm>
#include <numeric>

#include "ir/edit.h"
#include "ir/gradient/gradient.h"
#include "ir/infer.h"
#include "ir/onnx/convert.h"
#include "reference/interpreter.h"

namespace shapefuzz::fuzz {
namespace {

constexpr size_t probe_calls = 2;
constexpr int64_t usual_max_size = 64;
constexpr int64_t usual_max_elements = 2048;
/// A few cases get one call that is large enough for compilers to use threads.
constexpr double large_share = 0.004;
constexpr Range large_sizes{2500, 9000};
constexpr int64_t large_max_elements = 100'000;

constexpr std::array ops_that_save_no_result{"clone", "add", "sub", "mul", "neg", "cat", "full", "new_full", "sum"};

ValueId first_operand(const Node& node) { return node.operands[0].as<ValueId>(); }

bool may_overlap(const OpRecord& op) {
  constexpr std::array views{"expand", "expand_as", "broadcast_to", "unfold", "as_strided"};
  return std::ranges::count(views, op.name) != 0;
}

}  // namespace

Draft::Draft(const GeneratorSettings& settings, Random& random)
    : settings_(&settings),
      random_(&random),
      max_elements_(random.chance(large_share) || settings.from ? large_max_elements : usual_max_elements) {
  if (settings.from) {
    adopt(*settings.from);
    return;
  }
  differentiable_ = random.chance(settings.appetite.gradient_share);
  test_.calls.resize(settings.appetite.calls);
  symbols_.resize(test_.calls.size());
  probes_.assign(std::min(probe_calls, test_.calls.size()), reference::Frame(test_.graph, {}));
  add_size();
}

void Draft::adopt(const Case& start) {
  test_ = start;
  differentiable_ = !test_.graph.differentiated().empty();
  const Graph& graph = test_.graph;
  values_ = graph.inputs_and_state();
  facts_.resize(graph.values.size());
  for (const ValueId id : values_) facts_[index_of(id)].overlaps = !graph[id].contiguous;
  for (size_t call = 0; call < test_.calls.size(); ++call) {
    symbols_.push_back(bind_symbols(graph, test_.arguments(call)));
    if (call < probe_calls)
      probes_.push_back(reference::start_call(test_, call, reference::import_all(test_.state), {}));
  }
  for (const Node& node : graph.body.nodes) {
    for (reference::Frame& probe : probes_) probe.run(node);
    note(node);
  }
}

bool Draft::allows(std::string_view op) const {
  return settings_->only.empty() || std::ranges::count(settings_->only, op) != 0;
}

bool Draft::is_small(const Dims& dims) const {
  return std::ranges::all_of(symbols_, [&](const std::vector<int64_t>& symbols) {
    double count = 1;
    for (const Expr& dim : dims) count *= static_cast<double>(std::max<int64_t>(dim.evaluate(symbols), 1));
    return count <= static_cast<double>(max_elements_);
  });
}

bool Draft::can_supply(const Dims& dims) const {
  bool known = true;
  for (const Expr& dim : dims)
    dim.for_each_symbol([&](ValueId id) { known &= std::ranges::count(graph().sizes, id) != 0; });
  try {
    return known && std::ranges::all_of(dims, [](const Expr& dim) { return provably_at_most(0, dim); }) &&
           is_small(dims);
  } catch (const InvalidProgram&) {
    return false;  // A dim divides by zero in some call.
  }
}

ValueId Draft::add_size() {
  const bool first = test_.graph.sizes.empty();
  const bool large = first && max_elements_ == large_max_elements;
  const Range range{first || random().chance(0.3) ? 0 : 1, large ? large_sizes.hi : usual_max_size};
  const ValueId id = test_.graph.add_value(Type::scalar(DType::i64, range));
  std::vector<int64_t> sizes = size_sequence(random(), range, static_cast<int>(symbols_.size()), first);
  if (large)
    *std::max_element(sizes.begin() + std::ssize(probes_) - 1, sizes.end()) =
        random().between(large_sizes.lo, large_sizes.hi);
  // Compilers assume that sizes which start out equal stay so.
  if (!first && random().chance(0.25))
    sizes[0] = std::clamp(symbols_[0][index_of(random().pick(graph().sizes))], range.lo, range.hi);
  for (size_t call = 0; call < sizes.size(); ++call) {
    symbols_[call].resize(graph().values.size());
    symbols_[call][index_of(id)] = sizes[call];
    if (call < probes_.size()) probes_[call].bind(id, sizes[call]);
  }
  facts_.resize(graph().values.size());
  test_.graph.sizes.push_back(id);
  return id;
}

void Draft::declare_input(ValueId id, std::vector<Datum> data) {
  for (size_t call = 0; call < data.size(); ++call) {
    symbols_[call].resize(graph().values.size());
    if (type(id).is_int()) symbols_[call][index_of(id)] = std::get<Number>(data[call]).integer();
    if (call < probes_.size()) probes_[call].bind(id, reference::import_all(std::span(data).subspan(call, 1)).front());
    test_.calls[call].push_back(std::move(data[call]));
  }
  facts_.resize(graph().values.size());
  test_.graph.body.inputs.push_back(id);
  values_.push_back(id);
}

ValueId Draft::add_input(DType dtype, const Dims& dims, std::optional<Range> values) {
  const Distribution distribution(random(), dtype, values);
  const Arrangement arrangement = Arrangement::random(random(), static_cast<int>(dims.size()));
  std::vector<Datum> data;
  for (const std::vector<int64_t>& symbols : symbols_) {
    const HostTensor tensor = HostTensor::zeros(dtype, arrangement.layout(evaluate(dims, symbols)));
    tensor.layout.for_each_position([&](int64_t position) { tensor.store(position, distribution.draw(random())); });
    data.emplace_back(tensor);
  }
  const ValueId id = test_.graph.add_value(Type::tensor(dtype, dims));
  test_.graph[id].contiguous = arrangement.is_contiguous();
  test_.graph[id].requires_grad = differentiable_ && is_float(dtype) && random().chance(0.8);
  declare_input(id, std::move(data));
  if (!is_float(dtype)) facts_[index_of(id)].values = distribution.range();
  return id;
}

ValueId Draft::add_constant(DType dtype, const Dims& dims) {
  const ValueId id = add_input(dtype, dims);
  test_.graph[id].requires_grad = false;
  return id;
}

ValueId Draft::add_scalar_input(DType dtype) {
  constexpr Range integers{0, 9};
  std::vector<Datum> data;
  for (size_t call = 0; call < symbols_.size(); ++call)
    data.emplace_back(is_float(dtype) ? Number(static_cast<double>(random().between(-30, 30)) / 10)
                                      : Number(random().between(call < probe_calls ? 2 : integers.lo, integers.hi)));
  const ValueId id = test_.graph.add_value(Type::scalar(dtype, is_float(dtype) ? Range{} : integers));
  declare_input(id, std::move(data));
  return id;
}

ValueId Draft::add_constant(HostTensor tensor) {
  const ValueId id = onnx::add_constant(test_, std::move(tensor));
  for (reference::Frame& probe : probes_) probe.bind(id, reference::import_all(std::span(test_.state).last(1)).front());
  facts_.resize(graph().values.size());
  return id;
}

ValueId Draft::add_alias(ValueId host) {
  if (differentiable_) return host;
  Type viewed = type(host);
  const bool transposed = viewed.rank() > 1 && random().chance(0.4);
  const bool shortened = !transposed && viewed.rank() > 0 && random().chance(0.7);
  if (transposed) std::swap(viewed.dims[0], viewed.dims[1]);
  if (shortened) viewed.dims[0] = max(viewed.dims[0] - 1, 0);
  const auto view = [&](auto tensor) {
    Layout& layout = tensor.layout;
    if (transposed) {
      std::swap(layout.shape[0], layout.shape[1]);
      std::swap(layout.strides[0], layout.strides[1]);
    }
    if (shortened) layout.shape[0] = std::max<int64_t>(layout.shape[0] - 1, 0);
    if (shortened && layout.count() > 0) layout.offset += layout.strides[0];
    return tensor;
  };

  const auto position = std::ranges::find(graph().body.inputs, host) - graph().body.inputs.begin();
  std::vector<Datum> data;
  for (const Call& call : test_.calls) data.emplace_back(view(std::get<HostTensor>(call[position])));
  const ValueId id = test_.graph.add_value(std::move(viewed));
  test_.graph[id].storage = graph()[host].storage;
  test_.graph[id].contiguous = graph()[host].contiguous && !transposed;
  declare_input(id, std::move(data));
  for (reference::Frame& probe : probes_) probe.bind(id, view(probe[host]));
  facts_[index_of(id)] = {.values = facts(host).values, .overlaps = facts(host).overlaps};
  return id;
}

bool Draft::can_write(const Node& node, ValueId destination) const {
  const ValueId storage = graph()[destination].storage;
  if (differentiable_ && (!node.in_place || !facts(storage).unsaved)) return false;
  bool reads_it = false;
  for (const Operand& operand : std::span(node.operands).subspan(node.in_place ? 1 : 0))
    for_each_use(operand, [&](ValueId id) {
      reads_it |= graph()[id].storage == storage &&
                  (id != destination || node.op->family != Family::pointwise || differentiable_);
    });
  return type(destination).is_tensor && !facts(destination).overlaps && !facts(storage).frozen && !reads_it;
}

std::vector<Type> Draft::result_types(Node node) {
  std::vector<Type> types;
  try {
    infer(test_.graph, node);
  } catch (const InvalidProgram&) {
    return types;
  }
  if (!node.requirements.empty()) return types;
  for (const ValueId id : node.results) types.push_back(type(id));
  return types;
}

bool Draft::is_worth_judging(const Node& node) const {
  int64_t elements = 0;
  int64_t good = 0;
  for (const reference::Frame& probe : probes_) {
    const reference::Tensor& result = probe[node.results.back()];
    result.layout.for_each_position([&](int64_t position) {
      const reference::Element element = result.storage->elements[position];
      ++elements;
      // A NaN is judged exactly, but hides every error before it.
      good += static_cast<int>(is_tight(result.dtype, element) && !(is_float(result.dtype) && element.real().is_nan()));
    });
  }
  return good * 4 >= elements * 3;
}

bool Draft::suits_target(const Node& node) {
  const targets::Appetite& appetite = settings_->appetite;
  const auto takes = [&](const Node& each) { return appetite.takes == nullptr || appetite.takes(each); };
  if (!appetite.onnx) return takes(node);
  const std::optional<std::vector<Node>> exported = onnx::trial_translation(test_, node);
  const auto is_sound = [&](const Node& each) {
    // Many ops take bf16 only from opset 22 on.
    const bool portable = each.compute_dtype != DType::bf16 && each.result_dtype != DType::bf16;
    return each.onnx && each.requirements.empty() && portable && takes(each);
  };
  return exported && std::ranges::all_of(*exported, is_sound);
}

bool Draft::add(Node node) {
  const auto writable = [&](ValueId destination) { return can_write(node, destination); };
  if (!allows(node.op->name) || !std::ranges::all_of(node.written(), writable)) return false;
  try {
    infer(test_.graph, node);
    if (!node.requirements.empty() || (is_float(node.result_dtype) && !settings_->dtypes.contains(node.result_dtype)))
      return false;
    if (!suits_target(node)) return false;
    for (std::vector<int64_t>& symbols : symbols_) {
      symbols.resize(graph().values.size());
      for (const ValueId size : node.sizes)
        symbols[index_of(size)] = std::max(estimate(node, symbols), type(size).range.lo);
      for (const ValueId id : node.results) symbols[index_of(id)] = usual_max_size;  // Recipes cap what `item` gives.
    }
    if (!std::ranges::all_of(node.results, [&](ValueId id) { return is_small(type(id).dims); })) return false;

    // What a write stores is judged before it is made, since it cannot be taken back.
    Node trial = node;
    trial.in_place = false;
    trial.out.clear();
    if (!node.destinations().empty()) infer(test_.graph, trial);
    for (reference::Frame& probe : probes_) probe.run(trial);
    if (node.aliasing == Aliasing::fresh && !is_worth_judging(trial)) return false;
    if (!node.destinations().empty())
      for (reference::Frame& probe : probes_) probe.run(node);
  } catch (const InvalidProgram&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  } catch (const reference::Undecidable&) {
    return false;
  }
  note(node);
  test_.graph.body.nodes.push_back(std::move(node));
  return true;
}

/// A count of elements is at most that of the largest operand. Labels have a known range.
int64_t Draft::estimate(const Node& node, std::span<const int64_t> symbols) const {
  if (node.op->name == "one_hot") return facts(first_operand(node)).values.value_or(Range{0, 0}).hi + 1;
  int64_t largest = 0;
  for_each_use(node, [&](ValueId id) { largest = std::max(largest, product(type(id).dims).evaluate(symbols)); });
  return largest;
}

std::optional<Range> Draft::values_after(const Node& node) const {
  const NodeView view(graph(), node);
  const auto literal = [&](int param) {
    return view.operand(param).is<Expr>() ? view.size(param).constant() : std::nullopt;
  };
  if (!dtypes::integers.contains(node.result_dtype) || node.opaque || !node.regions.empty()) return std::nullopt;
  const std::string_view op = node.op->name;
  if (op == "one_hot") return Range{0, 1};
  if (op == "remainder" && literal(1) > 0) return Range{0, literal(1).value_or(1) - 1};
  if (op == "clamp" && literal(1) && literal(1) <= literal(2))
    return Range{literal(1).value_or(0), literal(2).value_or(0)};
  if (node.op->effect != Effect::moves_data) return std::nullopt;

  std::optional<Range> all;
  for (const ValueId source : view.is_tensor(0) ? std::vector{first_operand(node)} : view.list(0)) {
    const std::optional<Range>& own = facts(source).values;
    if (!own) return std::nullopt;
    all = all ? Range{std::min(all->lo, own->lo), std::max(all->hi, own->hi)} : own;
  }
  return all;
}

void Draft::note(const Node& node) {
  facts_.resize(graph().values.size());
  for_each_use(node, [&](ValueId id) { ++facts_[index_of(id)].readers; });
  for (const ValueId destination : node.written()) {
    const ValueId storage = graph()[destination].storage;
    for (const ValueId id : values_)
      if (graph()[id].storage == storage) facts_[index_of(id)].values.reset();
    facts_[index_of(destination)].readers = 0;  // So that the write gets read.
  }
  // Autograd also refuses a write to one of several views that an op returns.
  if (node.aliasing != Aliasing::view || node.op->torch.returns_list || node.op->name == "detach")
    for_each_use(node, [&](ValueId id) { facts_[index_of(graph()[id].storage)].unsaved = false; });
  const bool unpromised = node.aliasing == Aliasing::unpromised || node.opaque;
  if (unpromised) for_each_use(node, [&](ValueId id) { facts_[index_of(graph()[id].storage)].frozen = true; });
  for (const ValueId id : node.results) {
    const bool inherits = node.aliasing == Aliasing::view && facts(first_operand(node)).overlaps;
    facts_[index_of(id)] = {.values = values_after(node),
                            .overlaps = inherits || may_overlap(*node.op),
                            .frozen = unpromised,
                            .unsaved = std::ranges::count(ops_that_save_no_result, node.op->name) != 0};
    values_.push_back(id);
  }
}

void Draft::truncate(size_t count) {
  for (std::vector<Node>& nodes = test_.graph.body.nodes; nodes.size() > count; nodes.pop_back()) {
    for_each_use(nodes.back(), [&](ValueId id) { --facts_[index_of(id)].readers; });
    for (const ValueId id : nodes.back().results) std::erase(values_, id);
  }
}

std::optional<Case> Draft::finish() {
  Graph& graph = test_.graph;
  for (const Node& node : graph.body.nodes)
    for (const ValueId id : node.results)
      if (std::ranges::count(graph.body.outputs, id) == 0 && (facts(id).readers == 0 || random().chance(0.1)))
        graph.body.outputs.push_back(id);
  for (const auto& [key, choices] : settings_->appetite.options)
    if (std::string value = random().pick(choices); !value.empty()) test_.options.try_emplace(key, std::move(value));

  const std::optional<ValueId> first_size = settings_->from ? std::nullopt : std::optional(graph.sizes.front());
  remove_unused_inputs(test_);
  if (first_size && std::ranges::count(graph.sizes, *first_size) == 0) return std::nullopt;
  // A size that only an unused input showed is replaced in the other inputs' types, which proofs may have relied on.
  verify(graph);
  const auto is_unproven = [](const Node& node) { return !node.requirements.empty(); };
  if (!settings_->from && std::ranges::any_of(graph.body.nodes, is_unproven)) return std::nullopt;
  try {
    with_gradients(test_);
  } catch (const Unsupported&) {
    for (const ValueId input : graph.differentiated()) graph[input].requires_grad = false;
  }
  // A size that no input shows any more has become a Python number.
  const auto is_tensor = [&](ValueId id) { return graph[id].type.is_tensor; };
  if (settings_->appetite.onnx && !std::ranges::all_of(graph.body.inputs, is_tensor)) return std::nullopt;
  rename_values(graph);
  return std::move(test_);
}

}  // namespace shapefuzz::fuzz
