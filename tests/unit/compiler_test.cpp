#include <algorithm>

#include "compiler/cpu/executable.h"
#include "compiler/lower/lower.h"
#include "reference/compare.h"
#include "tests/unit/support.h"

namespace shapefuzz::compiler {
namespace {

/// Compiles once and runs every call. Gives the first mismatch, or nothing.
std::string disagreement(const Case& test, const Options& options = {}) {
  const cpu::Executable compiled(test.graph, cpu::Settings::from(options));
  const std::vector<reference::Expectation> expected = reference::expect(test, {});
  for (size_t call = 0; call < expected.size(); ++call) {
    if (!expected[call].undecidable.empty()) continue;
    const std::vector<Datum> arguments = deep_copy(test.arguments(call));
    std::vector<Datum> values = compiled(arguments);
    values.insert(values.end(), arguments.begin(), arguments.end());
    reference::Coverage coverage;
    if (const auto mismatch = compare(test.graph, expected[call], reference::observe(values), coverage))
      return mismatch->message;
  }
  return {};
}

int64_t kernels_in(const std::string& body) {
  return std::ranges::count_if(plan(parse(body).graph, {}).steps,
                               [](const Step& step) { return std::holds_alternative<Kernel>(step); });
}

TEST_CASE("every op has an evaluator or an expansion") {
  for (const OpRecord& op : all_ops()) {
    INFO(op.name);
    CHECK((reference::has_evaluator(op) || op.composite || op.infer == nullptr));
  }
}

TEST_CASE("generated graphs match the reference under every setting") {
  std::vector<Options> settings{{}, {{"isa", "avx2"}}, {{"llvm_level", "0"}}, {{"threads", "2"}}, {{"skip", "all"}}};
  for (const std::string_view pass : pass_names()) settings.push_back({{"skip", std::string(pass)}});
  for (uint64_t index = 0; index < 480; ++index) {
    const Case test = generated(index, index % 10 == 0 ? 40 : 10, {.takes = can_lower});
    INFO("case ", index, "\n", print_graph(test.graph));
    REQUIRE(disagreement(test, settings[index % settings.size()]) == "");
  }
}

TEST_CASE("pointwise ops over contiguous tensors become one flat vector loop") {
  const Graph graph = parse("size n\nsize m\ninput x: f32[n, m]\na = exp(x)\nb = add(a, x)\nreturn a, b").graph;
  CHECK(print_program(plan(graph, {}), graph) ==
        "input b0(n by m, m by 1) from 0\n"
        "kernel vector i0 < m * n\n"
        "  t0 = b0[i0]\n"
        "  t1 = exp.f32 t0\n"
        "  t2 = add.f32 t1 t0\n"
        "  b1[i0] = t1\n"
        "  b2[i0] = t2\n"
        "output b1(n by m, m by 1) from 0\n"
        "output b2(n by m, m by 1) from 0\n");
}

TEST_CASE("views and producers fuse into reductions, and reductions with each other") {
  const std::string head = "size n in 1..\ninput x: f32[n, 4]\n";
  CHECK(kernels_in(head + "t = transpose(x, 0, 1)\ns = sin(t)\nv = sum(s, 0)\nreturn v") == 1);
  CHECK(kernels_in(head + "a = sum(x, 0)\nb = amax(x, 0)\nreturn a, b") == 1);
  CHECK(kernels_in(head + "v = select(x, 1, 2)\nreturn v") == 0);
}

TEST_CASE("a write does not change a value that was computed before it") {
  const std::string tail = "\ncall\nx = [[1, 2], [3, 4]]\ny = [[1, 3], [2, 4]] strides [1, 2] in x";
  const std::string head = "input x: f32[2, 2]\ninput y: f32[2, 2] strided aliases x\n";
  CHECK(disagreement(parse(head + "a = neg(y)\nadd_(x, 1)\nb = mul(a, y)\nreturn b" + tail)) == "");
  CHECK(disagreement(parse(head + "a = neg(y)\nadd_(x, a)\nreturn x" + tail)) == "");
}

TEST_CASE("large loops give the same results on several threads") {
  const Case test = parse(
      "size n\ninput x: f32[n, 37]\nr = arange(n, f32)\nc = unsqueeze(r, 1)\na = add(x, c)\n"
      "b = sum(a, 1)\nreturn a, b\ncall n=3001\nx = 1\ncall n=0\nx = 1");
  CHECK(disagreement(test, {{"threads", "3"}}) == "");
}

TEST_CASE("bad indices and broken requirements are errors, not stray accesses") {
  const auto error_of = [](const std::string& node, const std::string& call) {
    const Case test = parse("size n\ninput x: i64[n]\nv = " + node + "\nreturn v\n" + call);
    return complaint([&] { cpu::Executable(test.graph, {})(test.arguments(0)); });
  };
  CHECK(error_of("index_select(x, 0, x)", "call n=2\nx = [0, 99999999999]") ==
        "index_select: an index is out of range");
  CHECK(error_of("one_hot(x, 3)", "call n=1\nx = -1") == "one_hot: a label is out of range");
  CHECK(error_of("floor_divide(x, x)", "call n=2\nx = [1, 0]") == "integer division by zero");
  CHECK(error_of("select(x, 0, 2)", "call n=2\nx = 1") == "select: the index needs a longer axis (got 3 and 2)");
}

TEST_CASE("each pass can be dumped, and an unknown one is refused") {
  const Graph graph = parse("input x: f32[2]\nv = neg(x)\nreturn v").graph;
  std::vector<std::string_view> dumped;
  plan(graph,
       {.skipped_passes = {}, .dump = [&](std::string_view pass, const std::string&) { dumped.push_back(pass); }});
  CHECK(dumped == pass_names());
  CHECK_THROWS_AS(plan(graph, {.skipped_passes = {"nothing"}, .dump = {}}), UsageError);
}

}  // namespace
}  // namespace shapefuzz::compiler
