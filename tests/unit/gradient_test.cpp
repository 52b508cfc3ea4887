#include "ir/gradient/gradient.h"

#include "reference/interpreter.h"
#include "tests/unit/support.h"

namespace shapefuzz {
namespace {

using Values = std::vector<double>;

/// Rounded to three places.
Values gradient_of(const std::string& nodes, const std::string& settings = "") {
  const Case test =
      parse(settings + "input x: f64[2, 2] requires_grad\n" + nodes + "\nreturn v\ncall\nx = [[1, -2], [3, 3]]");
  Values values;
  for (const Number& element : sample(reference::expect(test, {})[0].observed[1]).elements())
    values.push_back(std::round(element.real() * 1000) / 1000);
  return values;
}

TEST_CASE("gradients are PyTorch's, from seeds 1, 2, 3, 1") {
  CHECK(gradient_of("v = mul(x, x)") == Values{2, -8, 18, 6});
  CHECK(gradient_of("v = relu(x)") == Values{1, 0, 3, 1});
  CHECK(gradient_of("v = amax(x, 1)") == Values{1, 0, 1, 1});
  CHECK(gradient_of("v, i = max(x, 1)") == Values{1, 0, 2, 0});
  CHECK(gradient_of("v = linear(x, x)") == Values{17, 11, 11, -4});
  CHECK(gradient_of("m = gt(x, 0)\nv = mask_select(x, m)") == Values{1, 0, 2, 3});
  CHECK(gradient_of("d = detach(x)\nv = mul(x, d)") == Values{1, -4, 9, 3});
  CHECK(gradient_of("v = mul(x, x)", "no_grad\n") == Values{0, 0, 0, 0});
}

TEST_CASE("gradients follow an op's options, and products with a zero among their factors") {
  CHECK(gradient_of("v = add(x, x, alpha=3)") == Values{4, 8, 12, 4});
  CHECK(gradient_of("v = div(x, 2, \"floor\")") == Values{0, 0, 0, 0});
  CHECK(gradient_of("v = cumsum(x, 1)") == Values{3, 2, 4, 1});
  CHECK(gradient_of("r = relu(x)\ns = sub(r, 1)\nv = prod(s, 1)") == Values{-1, 0, 4, 4});
  CHECK(gradient_of("v, i = sort(x, stable=true)") == Values{2, 1, 3, 1});
  CHECK_THROWS_AS(gradient_of("t = argmax(x, 1)\nw = sum(x, 0)\nv = nll_loss(x, t, w)"), Unsupported);
}

TEST_CASE("the backward pass sees an op's own bounds, not only those of its expansion") {
  // A running mean need not come out as exactly zero, and the gradient of its square shows what it was.
  const Case test =
      parse("input x: f32[4] requires_grad\nv, m = var_mean(x)\ns = mul(m, m)\nreturn s\ncall\nx = [1, 2, 4, -7]");
  CHECK(reference::expect(test, {})[0].observed[1].elements()[0].real().contains(1e-9));
}

TEST_CASE("gradients pass through writes to views, branches and loops") {
  CHECK(gradient_of("v = clone(x)\nrow = select(v, 0, 1)\nmul_(row, 10)") == Values{1, 2, 30, 10});
  CHECK(gradient_of("c = clone(x)\nv = transpose(c, 0, 1)\nadd_(c, x)") == Values{2, 6, 4, 2});
  CHECK(gradient_of("go = number_lt(1, 2)\nv = if(go) {\na = mul(x, 5)\nyield a\n} else {\nyield x\n}") ==
        Values{5, 10, 15, 5});
  CHECK(gradient_of("v = loop(2, [x]) as i, a {\nb = mul(a, i + 2)\nyield b\n}") == Values{6, 12, 18, 6});
}

TEST_CASE("gradients pass through a loop whose count varies from call to call") {
  const Case test = parse(R"(input x: f64[] requires_grad
input n: int in 0..4
v = loop(n, [x]) as i, a {
  b = mul(a, x)
  yield b
}
return v
call
x = 2
n = 0
call
x = 2
n = 3)");
  const std::vector<reference::Expectation> expected = reference::expect(test, {});
  CHECK(sample(expected[0].observed[1]).load(0).real() == 1);
  CHECK(sample(expected[1].observed[1]).load(0).real() == 32);
}

TEST_CASE("what autograd refuses is invalid, and what we cannot follow is unsupported") {
  CHECK(complaint([] { gradient_of("v = alias(x)\nneg_(v)"); }) ==
        "an in-place op writes to x, which requires gradients");
  CHECK_THROWS_AS(gradient_of("c = clone(x)\nv = flatten(c)\nneg_(c)"), Unsupported);
}

TEST_CASE("generated backward passes are valid graphs that survive printing") {
  int differentiated = 0;
  for (uint64_t index = 0; index < 400; ++index) {
    const Case test = generated(index, 10, {.gradient_share = 1});
    INFO("case ", index, "\n", print_graph(test.graph));
    differentiated += static_cast<int>(!test.graph.differentiated().empty());
    REQUIRE(complaint([&] { reference::expect(test, {}); }) == "");
    REQUIRE(complaint([&] { parse_case(print_graph(with_gradients(test))); }) == "");
  }
  CHECK(differentiated > 280);
}

}  // namespace
}  // namespace shapefuzz
