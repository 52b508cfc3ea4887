#include <cmath>

#include "fuzz/random.h"
#include "tests/unit/support.h"

namespace shapefuzz {
namespace {

constexpr std::array<Range, 3> ranges{{{0, 9}, {1, 6}, {-4, 4}}};

Expr symbol(int index) { return Expr::symbol(static_cast<ValueId>(index), ranges.at(index)); }

std::string text(const Expr& expr) {
  return expr.str([](ValueId id) { return std::string(1, "abc"[index_of(id)]); });
}

/// A random expression beside its value under `values`, computed without Expr.
std::pair<Expr, int64_t> random_expr(fuzz::Random& random, std::span<const int64_t> values, int depth) {
  if (depth == 0) {
    const int choice = random.below(5);
    const int64_t literal = random.between(-3, 5);
    return choice < 3 ? std::pair(symbol(choice), values[choice]) : std::pair(Expr(literal), literal);
  }
  const auto [a, x] = random_expr(random, values, depth - 1);
  const auto [b, y] = random_expr(random, values, random.below(depth));
  const int choice = random.below(y == 0 ? 5 : 7);
  if (choice == 0) return {a + b, x + y};
  if (choice == 1) return {a - b, x - y};
  if (choice == 2) return {a * b, x * y};
  if (choice == 3) return {min(a, b), std::min(x, y)};
  if (choice == 4) return {max(a, b), std::max(x, y)};
  const auto quotient = static_cast<int64_t>(std::floor(static_cast<double>(x) / static_cast<double>(y)));
  return choice == 5 ? std::pair(floor_div(a, b), quotient) : std::pair(mod(a, b), x - (quotient * y));
}

TEST_CASE("expressions reach a normal form") {
  const Expr a = symbol(0);
  const Expr b = symbol(1);
  CHECK((a + b) * (a - b) == (a * a) - (b * b));
  CHECK(text(floor_div((a * 4) + 6, 2)) == "2 * a + 3");
  CHECK(text(mod(a * 2, 2)) == "0");
  CHECK(text(min(a, a + b)) == "a");
  CHECK(text(max(a - 2, 0)) == "max(a - 2, 0)");
  CHECK(text(3 - floor_div(a, 2)) == "3 - (a // 2)");
}

TEST_CASE("proofs see through min, max and division, and refuse what is false") {
  const Expr a = symbol(0);
  const Expr b = symbol(1);
  CHECK(provably_at_most(min(a, b), a));
  CHECK(provably_at_most(floor_div(b, 2) + 1, b));
  CHECK(provably_at_most(max(a - 1, 0), a));
  CHECK_FALSE(provably_at_most(floor_div(a, 2) + 1, a));
  CHECK_FALSE(provably_at_most(a, b));
}

TEST_CASE("simplification, ranges, proofs and printing agree with plain arithmetic") {
  fuzz::Random random(1, 0);
  for (int trial = 0; trial < 20'000; ++trial) {
    const std::array values{random.between(0, 9), random.between(1, 6), random.between(-4, 4)};
    const auto [a, x] = random_expr(random, values, 3);
    const auto [b, y] = random_expr(random, values, 2);
    INFO(text(a), " against ", text(b));
    REQUIRE(a.evaluate(values) == x);
    REQUIRE(a.range().contains(x));
    if (provably_at_most(a, b)) REQUIRE(x <= y);
    if (trial % 20 != 0) continue;
    const Case test = parse("input a: int in 0..9\ninput b: int in 1..6\ninput c: int in -4..4\nv = full([], " +
                            text(a) + ")\nreturn v");
    REQUIRE(test.graph.body.nodes[0].operands[1].as<Expr>().evaluate(values) == x);
  }
}

TEST_CASE("overflow and division by zero are errors") {
  CHECK_THROWS_AS(Expr(INT64_MAX) + 1, InvalidProgram);
  CHECK_THROWS_AS(floor_div(symbol(0), 0), InvalidProgram);
  CHECK_THROWS_AS(mod(symbol(1), symbol(0)).evaluate(std::array<int64_t, 2>{0, 1}), InvalidProgram);
}

}  // namespace
}  // namespace shapefuzz
