#include <algorithm>

#include "reference/ops/families.h"

namespace shapefuzz::reference {
namespace {

/// Lets one generic function serve both kinds of set, or only the kind that it accepts.
template <class Function, class Arithmetic, class... Sets>
Element apply(const Function& function, const Arithmetic& arithmetic, Sets... operands) {
  if constexpr (std::is_invocable_v<Function, Arithmetic, Sets...>)
    return std::invoke(function, arithmetic, operands...);
  else
    throw std::logic_error("an op's record allows a dtype that its evaluator lacks");
}

template <class Function>
Evaluator unary(Function function) {
  return [function](Evaluation& op) {
    Elements x = op.read(0);
    with_arithmetic(op, [&](const auto& arithmetic, auto set) {
      for (Element& element : x) element = apply(function, arithmetic, set(element));
    });
    op.result(std::move(x));
  };
}

using Reader = Elements (*)(const Evaluation&, int);

Elements read_plainly(const Evaluation& op, int param) { return op.read(param); }

/// For ops that jump at an edge, rounding a Python number to the dtype is part of the definition.
Elements read_rounding_numbers(const Evaluation& op, int param) {
  Elements elements = op.read(param);
  const DType dtype = op.compute_dtype();
  if (op.is_tensor(param) || elements.empty()) return elements;
  const Element given = op.tensor(param).elements().front();
  if (!is_float(dtype)) {
    // Whether a number outside the dtype's range wraps first differs between PyTorch's own kernels.
    if (!info(dtype).range.contains(given.integer())) throw Undecidable("a number does not fit in the tensor's dtype");
    return elements;
  }
  const Interval number = convert(given, op.dtype(param), DType::f64).real();
  const auto nearest = [&](double x) { return round_to(dtype, round_to(working_dtype(dtype), x)); };
  std::ranges::fill(elements, Interval{nearest(number.lo), nearest(number.hi)});
  return elements;
}

/// PyTorch divides a half type by the number in f32 in some kernels, and by the rounded number in others.
Elements read_divisor(const Evaluation& op, int param) {
  return is_half(op.compute_dtype()) ? op.read(param) : read_rounding_numbers(op, param);
}

template <class Function>
Evaluator binary(Function function, Reader read = read_plainly) {
  return [function, read](Evaluation& op) {
    Elements x = op.read(0);
    const Elements y = read(op, 1);
    with_arithmetic(op, [&](const auto& arithmetic, auto set) {
      for (size_t i = 0; i < x.size(); ++i) x[i] = apply(function, arithmetic, set(x[i]), set(y[i]));
    });
    op.result(std::move(x));
  };
}

// With NaN at the ends both conditions are false, which is the right answer. Only "anything" needs care.
Range with_nan_in_mind(Range result, Interval a, Interval b) {
  return a.is_anything() || b.is_anything() ? Range{0, result.hi} : result;
}
Range with_nan_in_mind(Range result, Range /*a*/, Range /*b*/) { return result; }

Range less(auto a, auto b) { return with_nan_in_mind(verdict(a.hi < b.lo, a.lo < b.hi), a, b); }
Range at_most(auto a, auto b) { return with_nan_in_mind(verdict(a.hi <= b.lo, a.lo <= b.hi), a, b); }
Range equal(auto a, auto b) { return Integers::minimum(at_most(a, b), at_most(b, a)); }

template <class Function>
Evaluator comparison(Function function) {
  return binary([function](const auto&, auto a, auto b) { return function(a, b); }, read_rounding_numbers);
}

/// Integers are their own floor.
Evaluator rounding(Interval (*function)(Interval)) {
  return unary([function]<class Set>(const auto&, Set x) {
    if constexpr (std::is_same_v<Set, Interval>)
      return function(x);
    else
      return x;
  });
}

Evaluator logical(Range (*combine)(Range, Range)) {
  return [combine](Evaluation& op) {
    Elements x = op.read(0);
    const Elements y = op.read(1);
    for (size_t i = 0; i < x.size(); ++i)
      x[i] = combine(truth(op.compute_dtype(), x[i]), truth(op.compute_dtype(), y[i]));
    op.result(std::move(x));
  };
}

void logical_not(Evaluation& op) {
  Elements x = op.read(0);
  for (Element& element : x) element = negated(truth(op.compute_dtype(), element));
  op.result(std::move(x));
}

void is_nan(Evaluation& op) {
  Elements x = op.read(0);
  for (Element& element : x)
    element = is_float(op.compute_dtype()) ? verdict(element.real().is_nan(), !element.real().is_ordered()) : no;
  op.result(std::move(x));
}

/// The sign of NaN is not promised.
Range sign_bit(Interval x) { return x.is_nan() ? undecided : verdict(std::signbit(x.hi), std::signbit(x.lo)); }
Range sign_bit(Range x) { return verdict(x.hi < 0, x.lo < 0); }

void choose(Evaluation& op, int condition_param, const Elements& taken, Elements other) {
  const Elements condition = op.read(condition_param, DType::boolean, op.result_shape());
  for (size_t i = 0; i < other.size(); ++i) {
    if (condition[i].integer() == yes) other[i] = taken[i];
    if (condition[i].integer() == undecided) other[i] = hull(op.compute_dtype(), taken[i], other[i]);
  }
  op.result(std::move(other));
}

Elements filled(const Evaluation& op, int param) {
  // NOLINTNEXTLINE(modernize-return-braced-init-list): braces would make a list of two
  return Elements(element_count(op.result_shape()), op.stored_number(param, op.compute_dtype()));
}

Elements read_or_store(const Evaluation& op, int param) {
  return op.is_tensor(param) ? op.read(param) : filled(op, param);
}

void where(Evaluation& op) { choose(op, 0, read_or_store(op, 1), read_or_store(op, 2)); }

/// PyTorch defines `number / x` as `x.reciprocal() * number`, which rounds twice.
void divide(Evaluation& op) {
  const auto of_number = [](const Reals& in, Interval a, Interval b) {
    return hull(in.div(a, b), in.mul(a, in.reciprocal(b)));
  };
  (op.is_tensor(0) ? binary(&Reals::div) : binary(of_number))(op);
}

void power(Evaluation& op) {
  const bool by_number = !op.is_tensor(1) && is_float(op.compute_dtype());
  (by_number ? binary(&Reals::pow_by_number) : binary([](const auto& in, auto a, auto b) { return in.pow(a, b); }))(op);
}

void clamp(Evaluation& op) {
  Elements x = op.read(0);
  with_arithmetic(op, [&](const auto& arithmetic, auto set) {
    for (const int param : {1, 2}) {
      if (!op.has(param)) continue;
      const Elements bound = read_or_store(op, param);
      for (size_t i = 0; i < x.size(); ++i)
        x[i] = param == 1 ? arithmetic.maximum(set(x[i]), set(bound[i])) : arithmetic.minimum(set(x[i]), set(bound[i]));
    }
  });
  op.result(std::move(x));
}

void to(Evaluation& op) {
  if (op.node().aliasing == Aliasing::view)
    op.view(op.tensor(0).layout);
  else
    op.result(op.read(0, op.dtype(1), op.result_shape()));
}

}  // namespace

void add_pointwise(Evaluators& table) {
  table.add("neg", unary([](const auto& in, auto x) { return in.neg(x); }));
  table.add("abs", unary([](const auto& in, auto x) { return in.abs(x); }));
  table.add("sign", unary([](const auto& in, auto x) { return in.sign(x); }));
  table.add("relu", unary([](const auto& in, auto x) { return in.maximum(x, {0, 0}); }));
  table.add("floor", rounding(Reals::floor));
  table.add("ceil", rounding(Reals::ceil));
  table.add("trunc", rounding(Reals::trunc));
  table.add("round", rounding(Reals::round));
  table.add("bitwise_not", unary(&Integers::bitwise_not));
  table.add("logical_not", logical_not);
  table.add("isnan", is_nan);
  table.add("signbit", unary([](const auto&, auto x) { return sign_bit(x); }));
  table.add("exp", unary(&Reals::exp));
  table.add("log", unary(&Reals::log));
  table.add("sqrt", unary(&Reals::sqrt));
  table.add("rsqrt", unary(&Reals::rsqrt));
  table.add("reciprocal", unary(&Reals::reciprocal));
  table.add("sin", unary(&Reals::sin));
  table.add("cos", unary(&Reals::cos));
  table.add("tanh", unary(&Reals::tanh));
  table.add("erf", unary(&Reals::erf));
  table.add("erfc", unary(&Reals::erfc));
  table.add("exp2", unary(&Reals::exp2));
  table.add("expm1", unary(&Reals::expm1));
  table.add("log2", unary(&Reals::log2));
  table.add("log10", unary(&Reals::log10));
  table.add("log1p", unary(&Reals::log1p));
  table.add("tan", unary(&Reals::tan));
  table.add("asin", unary(&Reals::asin));
  table.add("acos", unary(&Reals::acos));
  table.add("atan", unary(&Reals::atan));
  table.add("sinh", unary(&Reals::sinh));
  table.add("cosh", unary(&Reals::cosh));
  table.add("asinh", unary(&Reals::asinh));
  table.add("acosh", unary(&Reals::acosh));
  table.add("atanh", unary(&Reals::atanh));
  table.add("sigmoid", unary(&Reals::sigmoid));
  table.add("gelu", unary(&Reals::gelu));

  table.add("add", binary([](const auto& in, auto a, auto b) { return in.add(a, b); }));
  table.add("sub", binary([](const auto& in, auto a, auto b) { return in.sub(a, b); }));
  table.add("mul", binary([](const auto& in, auto a, auto b) { return in.mul(a, b); }));
  table.add("div", divide);
  table.add("floor_divide", binary([](const auto& in, auto a, auto b) { return in.floor_divide(a, b); }, read_divisor));
  table.add("remainder", binary([](const auto& in, auto a, auto b) { return in.remainder(a, b); }, read_divisor));
  table.add("fmod", binary([](const auto& in, auto a, auto b) { return in.fmod(a, b); }, read_divisor));
  table.add("pow", power);
  table.add("atan2", binary(&Reals::atan2));
  table.add("hypot", binary(&Reals::hypot));
  table.add("maximum", binary([](const auto& in, auto a, auto b) { return in.maximum(a, b); }));
  table.add("minimum", binary([](const auto& in, auto a, auto b) { return in.minimum(a, b); }));
  table.add("bitwise_and", binary(&Integers::bitwise_and));
  table.add("bitwise_or", binary(&Integers::bitwise_or));
  table.add("bitwise_xor", binary(&Integers::bitwise_xor));
  table.add("bitwise_left_shift", binary(&Integers::shift_left, read_rounding_numbers));
  table.add("bitwise_right_shift", binary(&Integers::shift_right, read_rounding_numbers));
  table.add("logical_and", logical(Integers::minimum));
  table.add("logical_or", logical(Integers::maximum));
  table.add("eq", comparison([](auto a, auto b) { return equal(a, b); }));
  table.add("ne", comparison([](auto a, auto b) { return negated(equal(a, b)); }));
  table.add("lt", comparison([](auto a, auto b) { return less(a, b); }));
  table.add("le", comparison([](auto a, auto b) { return at_most(a, b); }));
  table.add("gt", comparison([](auto a, auto b) { return less(b, a); }));
  table.add("ge", comparison([](auto a, auto b) { return at_most(b, a); }));

  table.add("where", where);
  table.add("clamp", clamp);
  table.add("masked_fill", [](Evaluation& op) { choose(op, 1, filled(op, 2), op.read(0)); });
  table.add("fill", [](Evaluation& op) { op.result(filled(op, 1)); });
  table.add("copy", [](Evaluation& op) { op.result(op.read(1)); });
  table.add("clone", [](Evaluation& op) { op.result(op.read(0)); });
  table.add("to", to);
}

}  // namespace shapefuzz::reference
