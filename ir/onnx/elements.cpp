#include "ir/onnx/elements.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "ir/limits.h"
#include "ir/op.h"
#include "ir/ops/views.h"

namespace shapefuzz::onnx {
namespace {

/// Enough for the pads of a tensor of the highest rank.
constexpr int64_t max_elements = 2 * limits::rank;

using Known = std::optional<OperandList>;
using Maybe = std::optional<Expr>;

Maybe less(const Expr& a, const Expr& b) {
  if (provably_at_most(a + 1, b)) return 1;
  return provably_at_most(b, a) ? Maybe(0) : std::nullopt;
}

Maybe equal(const Expr& a, const Expr& b) {
  if (a == b) return 1;
  return less(a, b) == 1 || less(b, a) == 1 ? Maybe(0) : std::nullopt;
}

Maybe negated(const Maybe& truth) { return truth ? Maybe(1 - *truth) : std::nullopt; }

/// With a positive divisor and a dividend that is not negative, every way of rounding agrees.
bool divides_plainly(const Dims& x) { return provably_at_most(0, x[0]) && provably_at_most(1, x[1]); }

using Formula = Maybe (*)(const Dims&);

const std::map<std::string_view, Formula>& formulas() {
  static const std::map<std::string_view, Formula> table{
      {"neg", [](const Dims& x) -> Maybe { return -x[0]; }},
      {"abs", [](const Dims& x) -> Maybe { return max(x[0], -x[0]); }},
      {"add", [](const Dims& x) -> Maybe { return x[0] + x[1]; }},
      {"sub", [](const Dims& x) -> Maybe { return x[0] - x[1]; }},
      {"mul", [](const Dims& x) -> Maybe { return x[0] * x[1]; }},
      {"div", [](const Dims& x) { return divides_plainly(x) ? Maybe(floor_div(x[0], x[1])) : std::nullopt; }},
      {"remainder", [](const Dims& x) { return less(0, x[1]) == 1 ? Maybe(mod(x[0], x[1])) : std::nullopt; }},
      {"maximum", [](const Dims& x) -> Maybe { return max(x[0], x[1]); }},
      {"minimum", [](const Dims& x) -> Maybe { return min(x[0], x[1]); }},
      {"eq", [](const Dims& x) { return equal(x[0], x[1]); }},
      {"ne", [](const Dims& x) { return negated(equal(x[0], x[1])); }},
      {"lt", [](const Dims& x) { return less(x[0], x[1]); }},
      {"gt", [](const Dims& x) { return less(x[1], x[0]); }},
      {"le", [](const Dims& x) { return negated(less(x[1], x[0])); }},
      {"ge", [](const Dims& x) { return negated(less(x[0], x[1])); }},
      {"logical_not", [](const Dims& x) -> Maybe { return 1 - x[0]; }},
      {"logical_and", [](const Dims& x) -> Maybe { return min(x[0], x[1]); }},
      {"logical_or", [](const Dims& x) -> Maybe { return max(x[0], x[1]); }},
      {"where", [](const Dims& x) -> Maybe { return (x[0] * x[1]) + ((1 - x[0]) * x[2]); }},
  };
  return table;
}

/// The elements of one step of an expansion.
class Folding : public NodeView {
 public:
  Folding(const Graph& graph, const Node& step, size_t count) : NodeView(graph, step), count_(count) {}

  Known run() const {
    const std::string_view op = node().op->name;
    if (op == "full") return converted(spread(1));
    if (op == "to") return converted(spread(0));
    if (op == "reshape" || op == "expand") return spread(0);
    if (op == "arange") return converted(positions(0, 1));
    if (op == "cat") return joined();
    if (op == "slice") return ops::first_index(*this).constant() ? picked(slice_positions()) : std::nullopt;
    if (op == "index_select") return known(2) != nullptr ? picked(*known(2)) : std::nullopt;
    if (op == "permute") return permuted();
    if (op == "prod") return multiplied();
    const auto formula = formulas().find(op);
    return formula == formulas().end() || is_float(node().compute_dtype) ? std::nullopt : computed(formula->second);
  }

 private:
  const OperandList* known(int param) const { return is_tensor(param) ? value(param).elements.get() : nullptr; }

  /// An operand's elements, one for each of the result's, if it has just as many or is a single one.
  Known spread(int param) const {
    if (operand(param).is<bool>()) return OperandList(count_, static_cast<int>(flag(param)));
    if (operand(param).is<Expr>() || operand(param).is<double>()) return OperandList(count_, operand(param));
    const OperandList* all = known(param);
    if (all != nullptr && all->size() == 1) return OperandList(count_, all->front());
    return all != nullptr && all->size() == count_ ? Known(*all) : std::nullopt;
  }

  OperandList positions(int64_t first, int64_t step) const {
    OperandList all;
    for (; all.size() < count_; first += step) all.emplace_back(first);
    return all;
  }

  OperandList slice_positions() const { return positions(ops::first_index(*this).evaluate({}), constant(4)); }

  Known converted(Known elements) const {
    if (!elements) return std::nullopt;
    const DType dtype = node().result_dtype;
    for (Operand& element : *elements) {
      const bool is_real = element.is<double>();
      if (!is_real && !is_float(dtype)) continue;
      if (!is_real && !element.as<Expr>().constant()) return std::nullopt;
      const double real = is_real ? element.as<double>() : static_cast<double>(element.as<Expr>().evaluate({}));
      if (is_float(dtype))
        element = round_to(dtype, real);
      else if (real == std::trunc(real) && std::abs(real) < 0x1p62)
        element = static_cast<int64_t>(real);
      else
        return std::nullopt;
    }
    return elements;
  }

  Known joined() const {
    if (result_dims().size() != 1) return std::nullopt;
    OperandList all;
    for (const ValueId part : list(0)) {
      if (!graph()[part].elements) return std::nullopt;
      std::ranges::copy(*graph()[part].elements, std::back_inserter(all));
    }
    return all;
  }

  /// The elements of the first operand at the coordinates that `source_of` makes of each of the result's.
  template <class Move>
  Known moved(Move source_of) const {
    if (count_ == 0) return OperandList();
    if (known(0) == nullptr || known(0)->empty()) return std::nullopt;
    const Layout source = Layout::row_major(evaluate(dims(0), {}));
    OperandList all;
    while (all.size() < count_) {
      const Shape at = source_of(coordinates(std::ssize(all), evaluate(result_dims(), {})));
      if (!std::ranges::equal(at, source.shape, [](int64_t index, int64_t size) { return 0 <= index && index < size; }))
        return std::nullopt;
      all.push_back((*known(0))[std::inner_product(at.begin(), at.end(), source.strides.begin(), int64_t{0})]);
    }
    return all;
  }

  /// Along the axis that is the second operand.
  Known picked(const OperandList& indices) const {
    if (rank(0) == 0) return std::nullopt;
    return moved([&](Shape at) {
      at[axis(1)] = indices[at[axis(1)]].as<Expr>().constant().value_or(-1);
      return at;
    });
  }

  Known permuted() const {
    const std::vector<int> order = axes(1);
    return moved([&](const Shape& at) {
      Shape source(at.size());
      for (int i = 0; i < rank(0); ++i) source[order[i]] = at[i];
      return source;
    });
  }

  Known multiplied() const {
    if (known(0) == nullptr || count_ != 1 || is_float(dtype(0))) return std::nullopt;
    Expr total = 1;
    for (const Operand& factor : *known(0)) total = total * factor.as<Expr>();
    return OperandList{total};
  }

  Known computed(Formula formula) const {
    std::vector<Dims> arguments(count_);
    for (int param = 0; std::cmp_less(param, node().operands.size()) && !node().op->params[param].fallback; ++param) {
      const Known elements = spread(param);
      if (!elements) return std::nullopt;
      for (size_t i = 0; i < count_; ++i) arguments[i].push_back((*elements)[i].as<Expr>());
    }
    OperandList results;
    for (const Dims& each : arguments) {
      const Maybe result = formula(each);
      if (!result) return std::nullopt;
      results.emplace_back(*result);
    }
    return results;
  }

  size_t count_;
};

Known fold(const Graph& graph, const Node& step) {
  if (step.results.size() != 1) return std::nullopt;
  const Type& type = graph[step.results[0]].type;
  try {
    const std::optional<int64_t> count = product(type.dims).constant();
    if (!type.is_tensor || !count || *count > max_elements) return std::nullopt;
    Known elements = Folding(graph, step, *count).run();
    const auto fits = [&](const Operand& element) {
      return element.is<double>() || info(type.dtype).range.contains(element.as<Expr>().range());
    };
    return elements && std::ranges::all_of(*elements, fits) ? elements : std::nullopt;
  } catch (const InvalidProgram&) {
    return std::nullopt;  // An Expr overflowed, where a tensor wraps around.
  }
}

}  // namespace

std::shared_ptr<const OperandList> elements_of(const HostTensor& tensor) {
  if (tensor.layout.count() > max_elements) return nullptr;
  OperandList all;
  for (const Number& element : tensor.elements())
    all.push_back(is_float(tensor.dtype) ? Operand(element.real()) : Operand(element.integer()));
  return std::make_shared<const OperandList>(std::move(all));
}

void track_elements(Graph& graph, const Node& node) {
  for (const Node& step : node.expansion->nodes)
    if (Known elements = fold(graph, step))
      graph[step.results[0]].elements = std::make_shared<const OperandList>(std::move(*elements));
  for (size_t i = 0; i < node.results.size(); ++i)
    graph[node.results[i]].elements = graph[node.expansion->outputs[i]].elements;
}

void renew_input_elements(Case& test) {
  const std::vector<ValueId> inputs = test.graph.inputs_and_state();
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::shared_ptr<const OperandList>& known = test.graph[inputs[i]].elements;
    for (size_t call = 0; known && call < test.calls.size(); ++call) {
      const std::shared_ptr<const OperandList> given = elements_of(std::get<HostTensor>(test.arguments(call)[i]));
      known = call == 0 || (given && *given == *known) ? given : nullptr;
    }
  }
}

void require_elements(const Value& declared, const HostTensor& given, std::span<const int64_t> symbols) {
  if (!declared.elements) return;
  const auto agree = [&](const Operand& known, const Number& element) {
    if (known.is<Expr>()) return !is_float(given.dtype) && known.as<Expr>().evaluate(symbols) == element.integer();
    const double real = round_to(given.dtype, known.as<double>());
    return real == element.real() || (std::isnan(real) && std::isnan(element.real()));
  };
  if (!std::ranges::equal(*declared.elements, given.elements(), agree))
    invalid("{} must have the elements that its declaration gives", declared.name);
}

}  // namespace shapefuzz::onnx
