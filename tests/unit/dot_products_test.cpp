#include "reference/dot_products.h"

#include "fuzz/random.h"
#include "tests/unit/support.h"

namespace shapefuzz::reference {
namespace {

constexpr int64_t rows = 37;
constexpr int64_t depth = 300;

TEST_CASE("large products hold what f32 gives, tightly, and exactly for small integers") {
  fuzz::Random random(5, 0);
  for (const bool whole : {true, false}) {
    std::vector<float> values(rows * depth);
    Elements matrix;
    for (float& value : values) {
      value = static_cast<float>(whole ? static_cast<double>(random.between(-4, 4)) : random.uniform() - 0.5);
      // The true value lies anywhere in its interval.
      matrix.emplace_back(whole ? Interval::exactly(value) : Interval{value, std::nextafter(value, 1.0F)});
    }
    Elements result(rows * rows);
    dot_products(matrix, matrix, depth, DType::f32, {}, result);
    for (int64_t i = 0; i < rows * rows; ++i) {
      float total = 0;
      for (int64_t k = 0; k < depth; ++k) total += values[(i / rows * depth) + k] * values[(i % rows * depth) + k];
      REQUIRE(result[i].real().contains(total));
      REQUIRE(result[i].real().hi - result[i].real().lo <= (whole ? 0 : 1.2e-3));
    }
  }
}

TEST_CASE("NaN and unbounded elements spread along their row and column only") {
  Elements matrix(rows * depth, Interval::exactly(1));
  matrix[0] = Interval::nan();
  matrix[depth] = Interval::anything();
  Elements result(rows * rows);
  dot_products(matrix, matrix, depth, DType::f32, {}, result);
  CHECK(result[2].real().is_nan());
  CHECK(result[rows + 2].real().is_anything());
  CHECK(result.back().real().lo == depth);
}

}  // namespace
}  // namespace shapefuzz::reference
