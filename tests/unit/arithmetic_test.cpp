// The reference's bounds against the machine's own arithmetic.
#include <algorithm>
#include <numeric>

#include "fuzz/random.h"
#include "reference/integer.h"
#include "reference/real.h"
#include "tests/unit/support.h"

namespace shapefuzz::reference {
namespace {

template <class Real>
Real random_real(fuzz::Random& random) {
  using Limits = std::numeric_limits<Real>;
  if (random.chance(0.1))
    return random.pick<Real>(
        {0, -0.0, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::denorm_min()});
  const int spread = random.chance(0.1) ? Limits::max_exponent : 6;
  return static_cast<Real>(std::ldexp((random.uniform() * 2) - 1, static_cast<int>(random.between(-spread, spread))));
}

TEST_CASE_TEMPLATE("a chain of ops stays within its bound", Real, float, double) {
  const Reals reals(sizeof(Real) == 4 ? DType::f32 : DType::f64, {});
  fuzz::Random random(3, 0);
  for (int trial = 0; trial < 40'000; ++trial) {
    Real x = random_real<Real>(random);
    Interval bound = Interval::exactly(x);
    for (int step = 0; step < 4; ++step) {
      const Real y = random_real<Real>(random);
      const Interval other = Interval::exactly(y);
      const std::array<std::pair<Real, Interval>, 22> next{{
          {x + y, reals.add(bound, other)},
          {x * y, reals.mul(bound, other)},
          {std::fma(x, y, y), reals.add(reals.mul(bound, other), other)},
          {x / y, reals.div(bound, other)},
          {y * (1 / x), reals.div(other, bound)},
          {std::exp(x), reals.exp(bound)},
          {std::log(x), reals.log(bound)},
          {std::sqrt(x), reals.sqrt(bound)},
          {std::sin(x), reals.sin(bound)},
          {std::floor(x), Reals::floor(bound)},
          {std::pow(x, y), reals.pow(bound, other)},
          {std::pow(y, x), reals.pow(other, bound)},
          {1 / (x * x), reals.pow_by_number(bound, Interval::exactly(-2))},
          {std::atan2(x, y), reals.atan2(bound, other)},
          {std::atan2(y, x), reals.atan2(other, bound)},
          {std::hypot(x, y), reals.hypot(bound, other)},
          {std::fmod(x, y), reals.fmod(bound, other)},
          {std::tan(x), reals.tan(bound)},
          {std::acos(x), reals.acos(bound)},
          {std::cosh(x), reals.cosh(bound)},
          {std::log1p(x), reals.log1p(bound)},
          {1 / (1 + std::exp(-x)), reals.sigmoid(bound)},
      }};
      const int choice = random.below(next.size());
      INFO("op ", choice, " of ", x, " and ", y);
      std::tie(x, bound) = next.at(choice);
      REQUIRE(bound.contains(x));
    }
  }
}

TEST_CASE("a sum's bound holds for every order") {
  fuzz::Random random(4, 0);
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<float> terms(random.between(0, 40));
    Sum sum(DType::f32);
    for (float& term : terms)
      sum.add(
          Interval::exactly(term = trial % 2 == 0 ? random_real<float>(random) : static_cast<float>(random.uniform())));
    for (int order = 0; order < 5; ++order) {
      random.shuffle(terms);
      float total = 0;
      for (const float term : terms) total += term;
      REQUIRE(sum.total().contains(total));
    }
  }
}

TEST_CASE("a product's bound holds for every order") {
  fuzz::Random random(5, 0);
  for (int trial = 0; trial < 5000; ++trial) {
    std::vector<float> factors(random.between(0, 12));
    Product product(DType::f32);
    for (float& factor : factors) product.add(Interval::exactly(factor = random_real<float>(random)));
    for (int order = 0; order < 5; ++order) {
      random.shuffle(factors);
      REQUIRE(product.total().contains(std::accumulate(factors.begin(), factors.end(), 1.0F, std::multiplies())));
    }
  }
}

TEST_CASE("what is exact has no slack, and what is not has little") {
  const Reals reals(DType::f32, {});
  const auto exactly = Interval::exactly;
  CHECK(reals.mul(reals.add(exactly(1.5), exactly(2)), exactly(-3)).is_point());
  CHECK(reals.div(exactly(3), exactly(4)).is_point());
  CHECK(reals.floor_divide(exactly(2), exactly(0.2F)).hi == 9);
  Sum sum(DType::f32);
  for (int i = 0; i < 1000; ++i) sum.add(exactly(i * 0.25));
  CHECK(sum.total().is_point());

  const Interval e = reals.exp(exactly(1));
  CHECK(e.contains(std::exp(1.0)));
  CHECK_FALSE(e.contains(std::exp(1.0) * (1 + 1e-6)));
}

TEST_CASE("a half-precision value may be rounded or not") {
  const Interval square = Reals(DType::f16, {}).mul(Interval::exactly(400), Interval::exactly(400));
  CHECK(square.contains(INFINITY));
  CHECK(square.contains(160'000));
  CHECK(round_to(DType::f16, 2049) == 2048);
  CHECK(round_to(DType::f16, 65'520) == INFINITY);
  CHECK(round_to(DType::bf16, 2.7) == 2.703125);
}

TEST_CASE("integers wrap, and divide toward minus infinity") {
  const Integers i8(DType::i8);
  CHECK(i8.add({127, 127}, {1, 1}) == Range{-128, -128});
  CHECK(i8.add({126, 127}, {1, 1}) == Range{-128, 127});
  CHECK(i8.floor_divide({-7, -7}, {2, 2}) == Range{-4, -4});
  CHECK(i8.remainder({7, 7}, {-2, -2}) == Range{-1, -1});
  CHECK(i8.fmod({-7, -7}, {2, 2}) == Range{-1, -1});
  CHECK(i8.pow({3, 3}, {5, 5}) == Range{-13, -13});
  CHECK(i8.pow({-1, -1}, {-3, -3}) == Range{-1, -1});
  CHECK(i8.shift_left({3, 3}, {7, 7}) == Range{-128, -128});
  CHECK(i8.shift_right({-3, 5}, {8, 8}) == Range{-1, 0});
  CHECK_THROWS_AS(i8.remainder({7, 7}, {0, 0}), InvalidProgram);
  CHECK_THROWS_AS(i8.remainder({7, 7}, {0, 1}), Undecidable);
}

}  // namespace
}  // namespace shapefuzz::reference
