// Gradients of pointwise ops, with PyTorch's choices at kinks and ties.
#include <numbers>

#include "ir/gradient/rules.h"

namespace shapefuzz::gradient {
namespace {

using Op = const Backward&;

Term same(Op op) { return op.g(); }
Term negated(Op op) { return -op.g(); }
Term zero(Op op) { return zeros_like(op.g()); }

/// `slope` is the derivative at the operand `x`, where the op gives `y`.
Rule unary(Term (*slope)(const Term& x, const Term& y)) {
  return [slope](Op op) { op.give(0, loosely(op.g() * slope(op.x(), op.result()))); };
}

Term bell(const Term& x, double scale) { return (-(x * x) * scale)("exp"); }

Term gelu_slope(const Term& x, const Term& /*y*/) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  return (((x * (sqrt2 / 2))("erf") + 1) * 0.5) + (x * (bell(x, 0.5) * (inv_sqrtpi / sqrt2)));
}

/// A tie splits the gradient in two.
Term share(Op op, const char* loses) {
  return where(op.x()(loses, op.y()), 0, where(op.x()("eq", op.y()), op.g() / 2, op.g()));
}

/// On a bound itself, older releases pass the gradient on and newer ones do not.
Term inside_bounds(Op op) {
  const auto within = [&](const char* above, const char* below) {
    const Term gradient = op.has(1) ? where(op.x()(above, op.operand(1)), op.g(), 0) : op.g();
    return op.has(2) ? where(op.x()(below, op.operand(2)), gradient, 0) : gradient;
  };
  return within("gt", "lt")("either", within("ge", "le"));
}

}  // namespace

void add_pointwise(Rules& table) {
  using std::numbers::inv_sqrtpi;
  using T = const Term&;
  table.add({"sign", "floor", "ceil", "trunc", "round", "fill"}, partials({zero}));
  table.add("neg", partials({negated}));
  table.add("abs", partials({[](Op op) { return op.g() * op.x()("sign"); }}));
  table.add("relu", partials({[](Op op) { return where(op.result()("le", 0), 0, op.g()); }}));
  table.add("exp", unary([](T, T y) { return y; }));
  table.add("log", unary([](T x, T) { return 1 / x; }));
  table.add("sqrt", unary([](T, T y) { return 0.5 / y; }));
  table.add("rsqrt", unary([](T, T y) { return y * y * y * -0.5; }));
  table.add("reciprocal", unary([](T, T y) { return -(y * y); }));
  table.add("sin", unary([](T x, T) { return x("cos"); }));
  table.add("cos", unary([](T x, T) { return -x("sin"); }));
  table.add("tanh", unary([](T, T y) { return 1 - (y * y); }));
  table.add("sigmoid", unary([](T, T y) { return (1 - y) * y; }));
  table.add("erf", unary([](T x, T) { return bell(x, 1) * (2 * inv_sqrtpi); }));
  table.add("gelu", unary(gelu_slope));

  table.add("add", partials({same, same}));
  table.add("sub", partials({same, negated}));
  table.add("mul", partials({[](Op op) { return op.g() * op.y(); }, [](Op op) { return op.g() * op.x(); }}));
  table.add("div", partials({[](Op op) { return op.g() / op.y(); },
                             [](Op op) { return loosely(-op.g() * (op.x() / op.y() / op.y())); }}));
  table.add("remainder", partials({same, [](Op op) { return -op.g() * op.x()("floor_divide", op.y()); }}));
  table.add("maximum", partials({[](Op op) { return share(op, "lt"); }, [](Op op) { return share(op, "gt"); }}));
  table.add("minimum", partials({[](Op op) { return share(op, "gt"); }, [](Op op) { return share(op, "lt"); }}));
  table.add("where", partials({nullptr, [](Op op) { return where(op.term(0), op.g(), 0); },
                               [](Op op) { return where(op.term(0), 0, op.g()); }}));
  table.add("masked_fill", partials({[](Op op) { return where(op.term(1), 0, op.g()); }}));
  table.add("clamp", partials({inside_bounds}));
  table.add("copy", partials({zero, same}));
}

}  // namespace shapefuzz::gradient
