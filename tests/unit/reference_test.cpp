#include <fmt/format.h>

#include "reference/compare.h"
#include "tests/unit/allowed.h"

namespace shapefuzz::reference {
namespace {

std::string on_matrix(const std::string& nodes, size_t index = 0) {
  return allowed("input x: f32[2, 3]\n" + nodes + "\nreturn v\ncall\nx = [[1, 0, 3], [4, 4, -2]]", index);
}

TEST_CASE("ops give PyTorch's values") {
  CHECK(on_matrix("v = sum(x, 0)") == "5 4 1");
  CHECK(on_matrix("v = argmax(x, 1)") == "2 0");
  CHECK(on_matrix("v = softmax(x, 0)") == "0.04743 0.01799 0.9933 0.9526 0.982 0.006693");
  CHECK(on_matrix("t = transpose(x, 0, 1)\nv = matmul(x, t)") == "10 -2 -2 36");
  CHECK(on_matrix("v = slice(x, 1, -2)") == "0 3 4 -2");
  CHECK(on_matrix("v = remainder(x, 3)") == "1 0 0 1 1 1");
  CHECK(on_matrix("m = gt(x, 1)\nv = mask_select(x, m)") == "3 4 4");
  CHECK(on_matrix("m = lt(x, 1)\nv = nonzero(m)") == "0 1 1 2");
  CHECK(on_matrix("i = argmin(x, 1)\nv = one_hot(i)") == "0 1 0 0 0 1");
  CHECK(on_matrix("s = argmax(x)\nn = item(s)\nv = full([min(n + 2, 4)], n)") == "3 3 3 3");
}

TEST_CASE("options that a primitive has no rule for take effect") {
  CHECK(on_matrix("v = add(x, x, alpha=-2)") == "-1 0 -3 -4 -4 2");
  CHECK(on_matrix("v = clone(x)\nsub_(v, 1, alpha=3)") == "-2 -3 0 1 1 -5");
  CHECK(on_matrix("i = to(x, i8)\nv = div(i, -3, \"trunc\")") == "0 0 -1 -1 -1 0");
  CHECK(on_matrix("i = to(x, i8)\nv = div(i, -3, \"floor\")") == "-1 0 -1 -2 -2 0");
  CHECK(on_matrix("h = div(x, 2)\nv = sum(h, 1, dtype=i32)") == "1 3");
  CHECK(on_matrix("v = max(x)") == "4");
  CHECK(on_matrix("v = any(x, [])") == "1 0 1 1 1 1");
}

TEST_CASE("reductions, scans and losses give PyTorch's values") {
  CHECK(on_matrix("v = prod(x, 1)") == "0 -32");
  CHECK(on_matrix("v = cumprod(x, 1)") == "1 0 0 4 16 -32");
  CHECK(on_matrix("v = var(x, 1)") == "2.333 12");
  CHECK(on_matrix("v = std(x, 0, unbiased=false)") == "1.5 2 2.5");
  CHECK(on_matrix("v = logsumexp(x, 1)") == "3.17 4.694");
  CHECK(on_matrix("e = slice(x, 1, 3)\nv = logsumexp(e, 1)") == "-inf -inf");
  CHECK(on_matrix("t = transpose(x, 0, 1)\nv = pdist(t, 1)") == "1 8 9");
  CHECK(on_matrix("t = argmin(x, 1)\nv = nll_loss(x, t, ignore_index=1)") == "2");
  CHECK(complaint([] { on_matrix("t = full([2], 3)\nv = nll_loss(x, t)"); }) != "");
  CHECK(complaint([] { on_matrix("v = binary_cross_entropy(x, x)"); }).ends_with("`input` must lie between 0 and 1"));
}

TEST_CASE("only a stable sort promises the order of ties") {
  CHECK(on_matrix("v, i = sort(x, descending=true)") == "3 1 0 4 4 -2");
  CHECK(on_matrix("v = argsort(x, stable=true)") == "1 0 2 2 0 1");
  CHECK(on_matrix("v = argsort(x)") == "1 0 2 2 0..1 0..1");
  CHECK(on_matrix("w, v = topk(x, 2)") == "2 0 0..1 0..1");
  CHECK(on_matrix("w, v = topk(x, 2, sorted=false)") == "0..2 0..2 0..1 0..1");
  CHECK(on_matrix("n = log(x)\nv = argsort(n, stable=true)") == "1 0 2 0..1 0..1 2");
}

TEST_CASE("a fused product may start its sum from the addend") {
  // 2^24 + 1 + 1 stays 2^24 when the ones are added one at a time.
  for (const std::string op : {"addmm(c, a, b)", "linear(a, a, c)"}) {
    const Case test = parse("input a: f32[1, 2]\ninput b: f32[2, 1]\ninput c: f32[1]\nv = " + op +
                            "\nreturn v\ncall\na = 1\nb = 1\nc = 16777216");
    const Interval sum = expect(test, {})[0].observed[0].elements()[0].real();
    CHECK((sum.contains(16'777'216) && sum.contains(16'777'218) && !sum.contains(16'777'200)));
  }
}

TEST_CASE("a write shows through views, and in the input") {
  CHECK(on_matrix("v = select(x, 1, 0)\nmul_(v, 10)", 1) == "10 0 3 40 4 -2");
  CHECK(on_matrix("v = clone(x)\nfill_(x, 7)") == "1 0 3 4 4 -2");
}

TEST_CASE("state persists across calls, and branches are taken") {
  CHECK(allowed("input go: bool\nbuffer w: i64[] = 5\nif(go) {\nadd_(w, 1)\nyield\n} else {\nyield\n}\nreturn w\n"
                "call\ngo = true\ncall\ngo = false\ncall\ngo = true") == "7");
}

TEST_CASE("what is undefined or on an edge is not judged") {
  CHECK(on_matrix("v = flatten(x)\nadd_(x, 1)") == "? ? ? ? ? ?");
  CHECK(on_matrix("v = aten.special_i0(x) : f32[2, 3]") == "? ? ? ? ? ?");
  const std::string thirds = "a = div(x, 3)\nb = mul(a, 3)\n";
  CHECK(on_matrix(thirds + "v = ge(b, 4)") == "0 0 0 0..1 0..1 0");
  CHECK(on_matrix(thirds + "v = argmax(b, 1)") == "2 0..1");
  CHECK(on_matrix(thirds + "m = ge(b, 4)\nv = nonzero(m)") == "undecidable");
  CHECK(on_matrix("v = slice(x, 1, 1)\nw = slice(x, 1, 0, 2)\nadd_(v, w)") == "undecidable");
}

TEST_CASE("a number is rounded to the dtype before a comparison") {
  CHECK(allowed("input x: bf16[2]\nv = eq(x, 2.7)\nreturn v\ncall\nx = [2.7, 1]") == "1 0");
}

TEST_CASE("half-precision steps inside an op may be rounded") {
  const auto first = [](const std::string& body) {
    return expect(parse(body), {})[0].observed[0].elements()[0].real();
  };
  CHECK(first("input x: bf16[1]\nv = div(3, x)\nreturn v\ncall\nx = 3.75").contains(0.8046875));
  CHECK(first("input x: f16[2]\nv = log_softmax(x, 0)\nreturn v\ncall\nx = [4, 0]").contains(-0.01838684));
}

TEST_CASE("an invalid call is named, with its line") {
  CHECK(complaint([] { on_matrix("i = to(x, i64)\nv = one_hot(i, 5)"); }) ==
        "call 1: line 4: one_hot: index -2 is out of range for size 5");
  CHECK(complaint([] { on_matrix("t = transpose(x, 0, 1)\nv = view(t, [6])"); }) ==
        "call 1: line 4: view: the strides allow no view of that shape; use reshape");
  CHECK(complaint([] { on_matrix("v = expand(x, [2, 2, 3])\nneg_(v)"); }) ==
        "call 1: line 4: neg_: several elements of the destination share memory");
}

TEST_CASE("comparison finds each kind of difference") {
  const Case test = parse("input x: f32[2]\nv = exp(x)\nw = slice(x, 0, 1)\nreturn v, w\ncall\nx = [0.5, 1]");
  const Expectation expected = expect(test, {})[0];
  std::vector<Observation> actual = sample(test.graph, expected);
  const auto message = [&] {
    Coverage coverage;
    return compare(test.graph, expected, actual, coverage).value_or(Mismatch()).message;
  };
  REQUIRE(message().empty());
  auto& output = std::get<HostTensor>(actual[0].value);

  SUBCASE("value") {
    output.store(1, 2.7183);
    CHECK(message() == "output 0 (v) at [1] is 2.7183, but must be 2.7182803 to 2.7182832; 1 of 2 elements differ");
  }
  SUBCASE("shape") {
    output.layout = Layout::row_major({1, 2});
    CHECK(message() == "output 0 (v) has shape [1, 2], not [2]");
  }
  SUBCASE("type") {
    actual[0].value = Number(4.0);
    CHECK(message() == "output 0 (v) is a Python float, not a tensor of f32");
  }
  SUBCASE("changed input") {
    std::get<HostTensor>(actual[2].value).store(0, 0.0);
    CHECK(message() == "input x at [0] is 0.0, but must be 0.5; 1 of 2 elements differ");
  }
  SUBCASE("lost alias") {
    actual[1].storage = 9;
    CHECK(message() == "output 1 (w) must share memory with input x");
  }
  SUBCASE("new alias") {
    actual[0].storage = actual[1].storage;
    CHECK(message() == "output 0 (v) must not share memory with output 1 (w)");
  }
}

}  // namespace
}  // namespace shapefuzz::reference
