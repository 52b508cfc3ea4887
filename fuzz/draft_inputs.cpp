// A draft's sizes, inputs and state.
#include <algorithm>

#include "fuzz/calls.h"
#include "fuzz/draft.h"
#include "ir/infer.h"
#include "ir/onnx/convert.h"

namespace shapefuzz::fuzz {
namespace {

/// With 0 and 1 these make eight values for the first size, and a few for each other one.
constexpr int64_t reach_of_first_size = 7;
constexpr int64_t reach_of_other_sizes = 4;

}  // namespace

void Draft::bind_variable(ValueId id, Range drawn_from) {
  for (std::vector<int64_t>& symbols : symbols_) {
    symbols.resize(graph().values.size());
    symbols[index_of(id)] = random().between(drawn_from.lo, drawn_from.hi);
  }
  if (plans_calls_) symbols_.back()[index_of(id)] = drawn_from.hi;
  facts_.resize(graph().values.size());
}

ValueId Draft::add_size() {
  const bool first = graph().sizes.empty() && plans_calls_;
  // Many ops need an axis that is never empty, and some need a longer one, which an ONNX model cannot declare.
  const int64_t least = first ? 0 : std::min(random().pick({0, 0, 1, 1, 1, 1, 2, 3}), settings_->appetite.onnx ? 1 : 3);
  const Range range{least, first && style_.has_large_call ? large_sizes.hi : usual_max_size};
  const ValueId id = test_.graph.add_value(Type::scalar(DType::i64, range));
  bind_variable(id, {std::max<int64_t>(least, 2), reach_of_other_sizes});
  if (first) symbols_.back()[index_of(id)] = reach_of_first_size;
  probe_.bind(id, symbols_[probed_call_][index_of(id)]);
  test_.graph.sizes.push_back(id);
  return id;
}

void Draft::declare_input(ValueId id, std::vector<Datum> data) {
  probe_.bind(id, reference::import_all(std::span(data).subspan(probed_call_, 1)).front());
  for (size_t call = 0; call < data.size(); ++call) test_.calls[call].push_back(std::move(data[call]));
  facts_.resize(graph().values.size());
  test_.graph.body.inputs.push_back(id);
  values_.push_back(id);
}

ValueId Draft::add_input(DType dtype, const Dims& dims, std::optional<Range> values) {
  Supply supply{Distribution(random(), dtype, values, random().chance(style_.special_share)),
                Arrangement::random(random(), static_cast<int>(dims.size()), random().chance(style_.strided_share))};
  std::vector<Datum> data;
  for (size_t call = 0; call < test_.calls.size(); ++call)
    data.emplace_back(
        supply.values.draw(random(), supply.arrangement.layout(shapefuzz::evaluate(dims, symbols_[call]))));
  const ValueId id = test_.graph.add_value(Type::tensor(dtype, dims));
  test_.graph[id].contiguous = supply.arrangement.is_contiguous();
  test_.graph[id].requires_grad = differentiable_ && is_float(dtype) && random().chance(0.8);
  declare_input(id, std::move(data));
  facts_[index_of(id)].overlaps = supply.arrangement.overlaps();
  if (!is_float(dtype)) facts_[index_of(id)].values = supply.values.range();
  supplies_.emplace(id, std::move(supply));
  return id;
}

ValueId Draft::add_constant(DType dtype, const Dims& dims) {
  const ValueId id = add_input(dtype, dims);
  test_.graph[id].requires_grad = false;
  return id;
}

ValueId Draft::add_scalar_input(DType dtype) {
  const ValueId id = test_.graph.add_value(Type::scalar(dtype, dtype == DType::i64 ? Range{0, 9} : Range{}));
  bind_variable(id, dtype == DType::boolean ? Range{0, 1} : Range{2, 5});
  std::vector<Datum> data;
  for (size_t call = 0; call < test_.calls.size(); ++call)
    data.emplace_back(scalar_argument(dtype, symbols_[call][index_of(id)]));
  declare_input(id, std::move(data));
  return id;
}

ValueId Draft::add_constant(HostTensor tensor) {
  const ValueId id = onnx::add_constant(test_, std::move(tensor));
  probe_.bind(id, reference::import_all(std::span(test_.state).last(1)).front());
  facts_.resize(graph().values.size());
  return id;
}

/// Nothing is known of its elements, since a write in one call changes what the next one starts with.
ValueId Draft::add_state(DType dtype, const Shape& shape) {
  const ValueId id = add_constant(Distribution(random(), dtype, {}, false).draw(random(), Layout::row_major(shape)));
  values_.push_back(id);
  if (settings_->appetite.onnx) return id;
  Value& value = test_.graph[id];
  value.elements = nullptr;
  value.is_parameter = is_float(dtype) && random().chance(0.6);
  value.requires_grad = value.is_parameter && differentiable_;
  return id;
}

ValueId Draft::add_alias(ValueId host) {
  if (differentiable_ || settings_->appetite.onnx) return host;
  const Alias alias = Alias::random(random(), host, type(host).dims);
  const auto view = [&](auto tensor) {
    tensor.layout = alias.layout(tensor.layout);
    return tensor;
  };
  const auto position = std::ranges::find(graph().body.inputs, host) - graph().body.inputs.begin();
  std::vector<Datum> data;
  for (const Call& call : test_.calls) data.emplace_back(view(std::get<HostTensor>(call[position])));

  const ValueId id = test_.graph.add_value(Type::tensor(type(host).dtype, alias.dims(type(host).dims)));
  test_.graph[id].storage = graph()[host].storage;
  test_.graph[id].contiguous = graph()[host].contiguous && alias.part != Alias::Part::transposed;
  declare_input(id, std::move(data));
  probe_.bind(id, view(probe_[host]));
  facts_[index_of(id)] = {.values = facts(host).values, .overlaps = facts(host).overlaps};
  if (plans_calls_) supplies_.emplace(id, Supply{supplies_.at(host).values, {}, alias});
  return id;
}

void Draft::hide_leftovers(size_t count) {
  for (const std::vector<ValueId>* given : {&graph().body.inputs, &graph().state})
    for (auto id = given->rbegin(); id != given->rend() && index_of(*id) >= count; ++id)
      if (!facts(*id).used) hide(*id);
}

void Draft::open_loop(Node& loop) {
  Region& body = loop.regions.emplace_back();
  infer_region_inputs(test_.graph, loop, body);
  bind_variable(body.inputs.front(), {0, 0});
  probe_.bind(body.inputs.front(), 0);
  const std::vector<ValueId> carried = NodeView(graph(), loop).list(1);
  for (size_t i = 0; i < carried.size(); ++i) probe_.bind(body.inputs[i + 1], probe_[carried[i]]);
  values_.insert(values_.end(), body.inputs.begin(), body.inputs.end());
}

}  // namespace shapefuzz::fuzz
