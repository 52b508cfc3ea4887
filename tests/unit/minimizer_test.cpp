#include <algorithm>
#include <set>

#include "minimizer/minimize.h"
#include "targets/process.h"
#include "tests/unit/support.h"

namespace shapefuzz::minimizer {
namespace {

using targets::Outcome;
using targets::Verdict;

Outcome crash(std::string signature = "planted") {
  return {.verdict = Verdict::crash, .signature = std::move(signature)};
}

bool holds(const Case& test, std::string_view op) {
  return std::ranges::any_of(test.graph.body.nodes, [&](const Node& node) { return node.name() == op; });
}

/// Also checks that every candidate is valid and new.
Minimized reduce(const Case& test, const std::function<bool(const Case&)>& fails) {
  std::set<std::string> asked;
  return minimize(test, crash(), [&](const Case& candidate) {
    REQUIRE(asked.insert(print_case(candidate)).second);
    REQUIRE(complaint([&] { reference::expect(candidate, {}); }) == "");
    return fails(candidate) ? crash() : Outcome();
  });
}

const HostTensor& first_input(const Case& test, size_t call) { return std::get<HostTensor>(test.calls[call][0]); }

TEST_CASE("any one op of a generated graph can be isolated") {
  for (uint64_t index = 0; index < 150; ++index) {
    const Case test = generated(index);
    const std::string op = test.graph.body.nodes[index % 10].name();
    const Case reduced = reduce(test, [&](const Case& candidate) { return holds(candidate, op); }).test;
    INFO("case ", index, ", ", op, "\n", print_case(reduced));
    REQUIRE(reduced.graph.op_count() == 1);
    REQUIRE(reduced.calls.size() == 1);
  }
}

TEST_CASE("what the failure needs stays: a second shape, a size, a layout, a value") {
  const Case test = parse(
      "size n\ninput x: f32[n, 3] strided\na = neg(x)\nb = sin(a)\nreturn b\n"
      "call n=20\nx = 0.3 strides [1, 20]\ncall n=20\nx = 0.3\ncall n=31\nx = 0.3\ncall n=2\nx = [[1, 2, 3], [4, 5, "
      "nan]]");
  const auto has_input = [](const Case& candidate) { return !candidate.graph.body.inputs.empty(); };

  const Case two_shapes =
      reduce(test, [&](const Case& candidate) {
        return has_input(candidate) &&
               first_input(candidate, 0).shape() != first_input(candidate, candidate.calls.size() - 1).shape();
      }).test;
  CHECK(two_shapes.calls.size() == 2);
  CHECK(first_input(two_shapes, 0).layout.count() + first_input(two_shapes, 1).layout.count() == 3);

  const Case long_axis = reduce(test, [&](const Case& candidate) {
                           return has_input(candidate) && first_input(candidate, 0).layout.count() >= 17;
                         }).test;
  CHECK(first_input(long_axis, 0).shape() == Shape{17});

  const Case strided = reduce(test, [&](const Case& candidate) {
                         return has_input(candidate) && !first_input(candidate, 0).layout.is_contiguous();
                       }).test;
  CHECK(first_input(strided, 0).layout.count() <= 4);

  const Case with_nan =
      reduce(test, [](const Case& candidate) { return print_case(candidate).find("nan") != std::string::npos; }).test;
  CHECK(first_input(with_nan, 0).layout.count() == 1);
}

TEST_CASE("the search never slips to another failure") {
  const Case test = parse("input x: f32[2]\na = neg(x)\nb = sin(a)\nc = cos(b)\nreturn c\ncall\nx = 1");
  const Minimized reduced = minimize(test, crash(), [](const Case& candidate) {
    return crash(holds(candidate, "neg") && holds(candidate, "cos") ? "planted" : "another");
  });
  CHECK(reduced.test.graph.op_count() == 2);
  CHECK(reduced.outcome.signature == "planted");
}

TEST_CASE("a failure that points at its call and node is isolated in two queries") {
  const Case test = generated(3, 50);
  Outcome failure = crash();
  failure.call = 0;
  failure.node = 30;
  int queries = 0;
  const Minimized reduced = minimize(test, failure, [&](const Case&) {
    if (++queries > 2) throw targets::Interrupted();
    return failure;
  });
  CHECK_FALSE(reduced.finished);
  CHECK(reduced.test.calls.size() == 1);
  REQUIRE(reduced.test.graph.op_count() == 1);
  CHECK(reduced.test.graph.body.nodes[0].name() == test.graph.body.nodes[30].name());
}

TEST_CASE("branches, state and opaque ops reduce too") {
  const Case test = parse(
      "input x: f32[3]\ninput go: bool\nbuffer w: f32[3] = 2\nq = aten.special_i0(x) : f32[3]\n"
      "v = if(go) {\na = mul(x, w)\nb = sin(a)\nyield b\n} else {\nyield x\n}\nreturn v, q\ncall\nx = 1\ngo = true");
  const auto mentions = [](const char* word) {
    return [word](const Case& candidate) { return print_case(candidate).find(word) != std::string::npos; };
  };
  CHECK(print_case(reduce(test, mentions("sin")).test) ==
        "shapefuzz 1\ninput x0: f32[]\n\nv0 = sin(x0) : f32[]\nreturn v0\n\ncall\n  x0 = 1.0\n");
  CHECK(reduce(test, mentions("special_i0")).test.graph.op_count() == 1);
}

}  // namespace
}  // namespace shapefuzz::minimizer
