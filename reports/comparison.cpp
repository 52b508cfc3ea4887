#include "reports/comparison.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/text/text.h"

namespace shapefuzz::reports {
namespace {

using reference::Mismatch;

constexpr int64_t max_listed_elements = 32;

struct Check {
  std::string actual;
  std::string expected;
  std::string condition = "actual == expected";
  std::string assertion = "self.assertEqual(actual, expected)";
};

std::string real_literal(double value) { return torch::number_literal(value, DType::f64); }

/// A tolerance around the reference's midpoints that accepts every allowed value and refuses the bad one, if any does.
std::optional<double> common_tolerance(const Mismatch& mismatch, const std::vector<Number>& midpoints) {
  const reference::Elements allowed = mismatch.expected.elements();
  double radius = 0;
  for (size_t i = 0; i < allowed.size(); ++i) {
    if (!is_tight(mismatch.expected.dtype, allowed[i])) return std::nullopt;
    if (const reference::Interval real = allowed[i].real(); is_float(mismatch.expected.dtype) && real.is_finite())
      radius = std::max(radius, real.hi - real.lo);
  }
  if (radius == 0) return 0;
  // Some of the bounds are far tighter than a reader would believe, so the tolerance is as wide as the error allows.
  const double error = std::abs(mismatch.actual.real() - midpoints[mismatch.position].real());
  const double least = std::pow(10, std::ceil(std::log10(radius)));
  constexpr double customary = 1e-5;
  if (least < customary && !(error <= 100 * customary)) return customary;
  return error <= 2 * least ? std::nullopt : std::optional(least);
}

Check whole_tensor_check(const std::string& value, const HostTensor& expected, double tolerance, Library library) {
  const bool is_torch = library == Library::torch;
  const std::string_view module = is_torch ? "torch" : "np";
  const auto is_nan = [](Number element) { return std::isnan(element.real()); };
  const bool has_nan = std::ranges::any_of(expected.elements(), is_nan);
  const std::string bounds = fmt::format("rtol=0, atol={:g}", tolerance);
  return {value, is_torch ? torch::tensor_literal(expected) : array_literal(expected),
          tolerance == 0 && !has_nan
              ? fmt::format("{}.{}(actual, expected)", module, is_torch ? "equal" : "array_equal")
              : fmt::format("{}.allclose(actual, expected, {}{})", module, bounds, has_nan ? ", equal_nan=True" : ""),
          is_torch         ? fmt::format("self.assertEqual(actual, expected, {})", bounds)
          : tolerance == 0 ? "np.testing.assert_array_equal(actual, expected)"
                           : fmt::format("np.testing.assert_allclose(actual, expected, {})", bounds)};
}

Check value_check(const Mismatch& mismatch, const std::string& value, bool is_tensor, Library library) {
  const reference::Tensor& expected = mismatch.expected;
  if (is_tensor && expected.layout.count() <= max_listed_elements) {
    const HostTensor midpoints = reference::sample(expected);
    if (const std::optional<double> tolerance = common_tolerance(mismatch, midpoints.elements()))
      return whole_tensor_check(value, midpoints, *tolerance, library);
  }
  const Shape index = coordinates(mismatch.position, expected.shape());
  const std::string element = index.empty() ? value : fmt::format("{}[{}]", value, fmt::join(index, ", "));
  const std::string actual = is_tensor ? element + ".item()" : element;
  const reference::Element allowed = expected.elements()[mismatch.position];
  const auto holds = [&](std::string wanted, const std::string& condition) {
    return Check{actual, std::move(wanted), condition, fmt::format("self.assertTrue({}, actual)", condition)};
  };
  if (is_float(expected.dtype) && allowed.real().is_nan()) return holds(real_literal(NAN), "actual != actual");
  if (is_float(expected.dtype) && allowed.real().is_point()) return {actual, real_literal(allowed.real().lo)};
  if (!is_float(expected.dtype) && allowed.integer().lo == allowed.integer().hi)
    return {actual, torch::number_literal(allowed.integer().lo, expected.dtype)};
  const std::string ends = is_float(expected.dtype)
                               ? real_literal(allowed.real().lo) + ", " + real_literal(allowed.real().hi)
                               : fmt::format("{}, {}", allowed.integer().lo, allowed.integer().hi);
  return holds(ends + "  # the least and the most that rounding allows", "expected[0] <= actual <= expected[1]");
}

Check check_for(const Graph& graph, const Mismatch& mismatch, const Program& program, Library library) {
  if (mismatch.kind == Mismatch::Kind::count)
    return {"len(result) if isinstance(result, (tuple, list)) else int(result is not None)",
            std::to_string(graph.body.outputs.size())};
  const std::string& value = program.observed.at(mismatch.index);
  const Type& type = graph[graph.observed()[mismatch.index]].type;
  switch (mismatch.kind) {
    case Mismatch::Kind::type:
      if (library == Library::numpy) return {value + ".dtype", torch::string_literal(info(type.dtype).torch_name)};
      if (type.is_tensor)
        return {fmt::format("getattr({0}, \"dtype\", type({0}))", value), torch::dtype_literal(type.dtype)};
      return {fmt::format("type({})", value), type.is_int() ? "int" : is_float(type.dtype) ? "float" : "bool"};
    case Mismatch::Kind::shape:
      return {fmt::format("list({}.shape)", value), fmt::format("[{}]", fmt::join(mismatch.expected.shape(), ", "))};
    case Mismatch::Kind::aliasing:
      return {fmt::format("{}.untyped_storage().data_ptr() == {}.untyped_storage().data_ptr()", value,
                          program.observed.at(mismatch.partner)),
              fmt::format("{}  # whether they share memory", mismatch.should_alias ? "True" : "False")};
    default: return value_check(mismatch, value, type.is_tensor, library);
  }
}

}  // namespace

bool is_about_result(const Graph& graph, const targets::Outcome& failure) {
  return failure.mismatch && failure.mismatch->kind == Mismatch::Kind::value && failure.mismatch->index == 0 &&
         graph.body.outputs.size() == 1 && failure.mismatch->expected.layout.count() <= max_listed_elements;
}

Comparison comparison_for(const Graph& graph, const Mismatch& mismatch, const Program& program, Library library) {
  const Check check = check_for(graph, mismatch, program, library);
  const std::string actual = check.actual == "actual" ? "" : fmt::format("actual = {}\n", check.actual);
  return {fmt::format("{}expected = {}\n", actual, check.expected), check.condition, check.assertion};
}

}  // namespace shapefuzz::reports
