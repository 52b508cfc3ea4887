#include "reference/estimate.h"

#include <algorithm>
#include <random>

namespace shapefuzz::reference {
namespace {

/// Changes what is known of the elements, in row-major order. Unlike a write, that leaves possible aliases alone.
template <class Revise>
void revise(const Tensor& tensor, Revise revise_one) {
  size_t index = 0;
  tensor.layout.for_each_position([&](int64_t position) { revise_one(index++, tensor.storage->elements[position]); });
}

double middle(Interval x) { return (x.lo / 2) + (x.hi / 2); }

double root_mean_square(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum / static_cast<double>(values.size()));
}

double median(std::vector<double> values) {
  const auto half = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, half);
  return *half;
}

/// Whether each result sums many operands, and so compounds their errors.
bool compounds(const Node& node) {
  if (node.op->family == Family::linear_algebra || node.op->family == Family::network) return true;
  return node.expansion && std::ranges::any_of(node.expansion->nodes, compounds);
}

/// Shows each op that compounds errors one end of each operand's bounds, chosen at random. Every other op still sees
/// the bounds, so that a near tie stays undecided rather than fall one way by luck.
class Perturbation {
 public:
  /// Runs 0 and 1, 2 and 3, ... make opposite choices, so that together they show both sides of a lone step.
  Perturbation(int run, const Meddler& first) : seed_(uint64_t(run / 2) << 32), flip_(run % 2), first_(&first) {}

  void operator()(const Graph& graph, const Node& node, const Frame& frame) {
    restore();
    if (*first_) (*first_)(graph, node, frame);
    // ONNX models spell their norms out, so only their additions can keep a residual stream's bounds from growing.
    if (!node.regions.empty() || !(compounds(node) || node.name() == "onnx.Add")) return;
    for_each_use(node, [&](ValueId id) {
      if (graph[id].type.is_tensor && is_float(graph[id].type.dtype)) pin(frame[id]);
    });
  }

  void restore() {
    for (const Pinned& one : pinned_)
      if (const Interval now = one.element->real(); now.is_point() && one.bounds.contains(now.lo))
        *one.element = one.bounds;  // Unless the op has written there.
    pinned_.clear();
    storages_.clear();
  }

 private:
  struct Pinned {
    Element* element;
    Interval bounds;
  };

  void pin(const Tensor& tensor) {
    std::mt19937_64 random(seed_++);
    uint64_t choices = 0;
    storages_.push_back(tensor.storage);
    revise(tensor, [&](size_t i, Element& element) {
      if (i % 64 == 0) choices = random();
      const Interval x = element.real();
      if (x.is_point() || !x.is_finite()) return;
      pinned_.push_back({&element, x});
      element = Interval::exactly(((choices >> (i % 64)) & 1) == flip_ ? x.lo : x.hi);
    });
  }

  uint64_t seed_;
  uint64_t flip_;
  const Meddler* first_;
  std::vector<Pinned> pinned_;
  std::vector<std::shared_ptr<Storage>> storages_;
};

bool is_loose(const Tensor& tensor) {
  if (!is_float(tensor.dtype)) return false;
  int64_t tight = 0;
  revise(tensor, [&](size_t, const Element& element) { tight += is_tight(tensor.dtype, element) ? 1 : 0; });
  return 2 * tight < tensor.layout.count();
}

/// A few runs show little of one element's spread, so each is also given the spread that is usual in its tensor.
bool narrow(const Tensor& tensor, std::span<const Elements> runs) {
  constexpr double margin = 2;
  const size_t count = runs.front().size();
  std::vector<Interval> hulls(count);
  std::vector<double> spreads(count);
  std::vector<double> relative(count);
  for (size_t i = 0; i < count; ++i) {
    hulls[i] = runs.front()[i].real();
    Interval middles = Interval::exactly(middle(hulls[i]));
    for (const Elements& run : runs) {
      hulls[i] = hull(hulls[i], run[i].real());
      middles = hull(middles, Interval::exactly(middle(run[i].real())));
    }
    if (!hulls[i].is_finite() || hulls[i].magnitude() == 0) continue;
    spreads[i] = middles.hi - middles.lo;
    relative[i] = spreads[i] / hulls[i].magnitude();
  }
  const double usual = root_mean_square(spreads);
  const double usual_relative = median(relative);
  bool narrowed = false;
  revise(tensor, [&](size_t i, Element& element) {
    const Interval bounds = element.real();
    if (!hulls[i].is_finite() || bounds.is_nan()) return;
    const double radius = margin * std::max({spreads[i], usual, usual_relative * hulls[i].magnitude()});
    element = Interval{greater(bounds.lo, hulls[i].lo - radius), lesser(bounds.hi, hulls[i].hi + radius)};
    narrowed |= element.real().lo != bounds.lo || element.real().hi != bounds.hi;
  });
  return narrowed;
}

}  // namespace

int64_t element_total(const Case& test) {
  int64_t total = 0;
  const auto add = [&](const std::vector<Datum>& data) {
    for (const Datum& datum : data)
      if (const auto* tensor = std::get_if<HostTensor>(&datum)) total += tensor->layout.count();
  };
  add(test.state);
  std::ranges::for_each(test.calls, add);
  return total;
}

bool narrow_by_spread(const Case& test, const Profile& profile, std::span<Expectation> expected,
                      const Meddler& meddle) {
  if (std::ranges::count_if(test.graph.body.nodes, compounds) < 2) return false;
  struct Loose {
    size_t call;
    size_t index;
    std::vector<Elements> runs{};
  };
  const std::vector<bool> opaque = observed_dependents(test.graph, opaque_values(test.graph));
  std::vector<Loose> loose;
  for (size_t call = 0; call < expected.size(); ++call)
    for (size_t index = 0; index < expected[call].observed.size(); ++index)
      if (!opaque[index] && is_loose(expected[call].observed[index])) loose.push_back({call, index});
  if (loose.empty()) return false;

  // A small result needs more runs to show its spread, and a small model can afford them.
  const int runs = element_total(test) < int64_t{1} << 20 ? 16 : 2;
  for (int run = 0; run < runs; ++run) {
    Perturbation perturbation(run, meddle);
    const std::vector<Expectation> perturbed = expect(test, profile, std::ref(perturbation));
    perturbation.restore();
    for (Loose& one : loose) one.runs.push_back(perturbed[one.call].observed.at(one.index).elements());
  }
  bool narrowed = false;
  for (const Loose& one : loose) narrowed |= narrow(expected[one.call].observed[one.index], one.runs);
  return narrowed;
}

Expectation anything_like(std::span<const Observation> values) {
  Expectation expected;
  for (const Observation& observation : values) {
    const auto* tensor = std::get_if<HostTensor>(&observation.value);
    const DType dtype = tensor != nullptr ? tensor->dtype : std::get<Number>(observation.value).dtype();
    const Shape shape = tensor != nullptr ? tensor->shape() : Shape();
    expected.observed.push_back(Tensor::dense(dtype, shape, Elements(element_count(shape), Element::anything(dtype))));
    entangle(expected.observed.front(), expected.observed.back());
  }
  return expected;
}

void narrow_to_baseline(const Tensor& expected, const Observation& baseline, DType coarsest) {
  const Tensor given = import_all(std::span(&baseline.value, 1)).front();
  if (given.dtype != expected.dtype || given.shape() != expected.shape()) return;
  const Elements values = given.elements();
  if (!is_float(given.dtype)) {
    // A compiler may skip the rounding of half-precision steps, which moves ties and edges.
    if (!is_half(coarsest)) revise(expected, [&](size_t i, Element& element) { element = values[i]; });
    return;
  }
  std::vector<double> reals(values.size());
  std::ranges::transform(values, reals.begin(), [](Element value) { return value.real().hi; });
  // An element that is small by cancellation still has the error of its neighbors, or of numbers of a usual size.
  const double scale = std::max(root_mean_square(reals), 1.0 / 16);
  const double tolerance = std::ldexp(1, -std::min(info(coarsest).precision, info(given.dtype).precision) / 2);
  revise(expected, [&](size_t i, Element& element) {
    if (is_tight(given.dtype, element)) return;
    const double radius = tolerance * (std::abs(reals[i]) + scale);
    if (std::isfinite(reals[i]))
      element = Interval{reals[i] - radius, reals[i] + radius};
    else if (!is_half(coarsest))
      element = values[i];
  });
}

DType coarsest_float(const Graph& graph) {
  DType coarsest = DType::f64;
  for (const Value& value : graph.values)
    if (is_float(value.type.dtype) && info(value.type.dtype).precision < info(coarsest).precision)
      coarsest = value.type.dtype;
  return coarsest;
}

std::vector<ValueId> opaque_values(const Graph& graph) {
  std::vector<ValueId> values;
  for_each_node(graph.body, [&](const Node& node) {
    if (!node.opaque) return;
    values.insert(values.end(), node.results.begin(), node.results.end());
    if (node.may_write()) for_each_use(node, [&](ValueId id) { values.push_back(id); });
  });
  return values;
}

std::vector<bool> dependents(const Graph& graph, std::span<const ValueId> sources) {
  std::vector<bool> depends(graph.values.size());
  for (const ValueId id : sources) depends[index_of(id)] = true;
  bool stored = false;  // Once something that depends is written to memory, any later read may see it.
  for (const Node& node : graph.body.nodes) {
    bool reads = stored;
    for_each_use(node, [&](ValueId id) { reads = reads || depends[index_of(id)]; });
    if (!reads) continue;
    for (const std::vector<ValueId>& defined : {node.results, node.sizes})
      for (const ValueId id : defined) depends[index_of(id)] = true;
    for_each_node(Region{.inputs = {}, .nodes = {node}, .outputs = {}},
                  [&](const Node& inner) { stored |= inner.may_write(); });
  }
  return stored ? std::vector<bool>(depends.size(), true) : depends;
}

std::vector<bool> observed_dependents(const Graph& graph, std::span<const ValueId> sources) {
  const std::vector<bool> depends = dependents(graph, sources);
  std::vector<bool> observed;
  for (const ValueId id : graph.observed()) observed.push_back(depends[index_of(id)]);
  std::fill_n(observed.begin() + std::ssize(graph.body.outputs), graph.differentiated().size(), !sources.empty());
  return observed;
}

Meddler forgetting(std::vector<ValueId> inputs) {
  return [inputs = std::move(inputs)](const Graph& graph, const Node& node, const Frame& frame) {
    if (&node != graph.body.nodes.data()) return;
    for (const ValueId id : inputs)
      revise(frame[id], [&](size_t, Element& element) { element = Element::anything(frame[id].dtype); });
  };
}

}  // namespace shapefuzz::reference
