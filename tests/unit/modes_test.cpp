// What changes an op's meaning from outside it: autocast, running statistics and flushing to zero.
#include "ir/edit.h"
#include "ir/inline.h"
#include "tests/unit/allowed.h"

namespace shapefuzz::reference {
namespace {

std::string_view dtype_under_autocast(const std::string& nodes) {
  const Graph graph = parse(R"(autocast bf16
input single: f32[2, 2]
input half: bf16[2, 2]
input other: f16[2, 2]
input wide: f64[2, 2]
)" + nodes + "\nreturn v\ncall\nsingle = 1\nhalf = 1\nother = 1\nwide = 1")
                          .graph;
  return name_of(graph[graph.body.outputs[0]].type.dtype);
}

TEST_CASE("autocast casts the operands of the ops that PyTorch lists, and no others") {
  CHECK(dtype_under_autocast("v = matmul(single, other)") == "bf16");
  CHECK(dtype_under_autocast("v = matmul(wide, wide)") == "f64");
  CHECK(dtype_under_autocast("v = mse_loss(half, half)") == "f32");
  CHECK(dtype_under_autocast("v = cat([half, single])") == "f32");
  CHECK(dtype_under_autocast("v = softmax(half, 0)") == "bf16");
  CHECK(dtype_under_autocast("v = clone(single)\nmm(single, single, out=v)") == "f32");
  CHECK(complaint([] { dtype_under_autocast("v = cat([other, other])"); }).ends_with("cannot promote f16"));
}

TEST_CASE("autocast rounds operands, and its casts can be spelled out") {
  Case test = parse("autocast bf16\ninput x: f32[1, 1]\nv = mm(x, x)\nreturn v\ncall\nx = 257");
  CHECK(expect(test, {})[0].observed[0].elements()[0].real().contains(256 * 256));
  unwrap(test.graph);
  CHECK(!test.graph.autocast);
  CHECK(test.graph.body.nodes[0].name() == "to");
  CHECK(expect(test, {})[0].observed[0].dtype == DType::bf16);
}

const std::string training = R"(input x: f32[2, 1] requires_grad
buffer mean: f32[1] = 0
buffer variance: f32[1] = 1
v = batch_norm(x, mean, variance, training=true, momentum=0.5)
return v
call
x = [2, 6]
call
x = [0, 4])";

TEST_CASE("running statistics move once in each call, also beside a backward pass") {
  CHECK(allowed(training, 3) == "2");
  CHECK(allowed(training, 4) == "6.25");
}

TEST_CASE("a norm that updates statistics is live even if its result is not") {
  Case test = parse(training);
  test.graph.body.outputs.clear();
  remove_dead_nodes(test.graph);
  CHECK(test.graph.op_count() == 1);
}

TEST_CASE("only a profile that flushes subnormals allows zero for them") {
  const auto allows_zero = [](const std::string& node, const std::string& x, bool flushes) {
    const Case test = parse("input x: f32[1]\nv = " + node + "\nreturn v\ncall\nx = " + x);
    return expect(test, {.flushes_subnormals = flushes})[0].observed[0].elements()[0].real().contains(0);
  };
  for (const bool flushes : {false, true}) {
    CHECK(allows_zero("mul(x, 1e30)", "1e-40", flushes) == flushes);
    CHECK(allows_zero("mul(x, 1e-40)", "1e30", flushes) == flushes);
    CHECK(allows_zero("mul(x, x)", "1e-20", flushes) == flushes);
    CHECK(!allows_zero("mul(x, x)", "1e-10", flushes));
  }
}

TEST_CASE("the ops of Core ATen give their further results") {
  const std::string matrix = "input x: f32[2, 2] strided\n";
  const std::string call = "\nreturn v\ncall\nx = [[1, 3], [2, 10]] strides [1, 2] offset 3";
  CHECK(allowed(matrix + "y, v, r = native_layer_norm(x, [2], eps=0.0)" + call) == "2 6");
  CHECK(allowed(matrix + "y, m, v = native_layer_norm(x, [2], eps=0.0)" + call) == "1 0.25");
  CHECK(allowed(matrix + "v = resize(x, [3])" + call) == "1 3 2");
  CHECK(allowed(matrix + "v = sym_stride(x, 1)" + call) == "2");
  CHECK(allowed(matrix + "v = sym_storage_offset(x)" + call) == "3");
  CHECK(allowed(matrix + "y = neg(x)\nv = sym_stride(y, 1)" + call) == "undecidable");
  CHECK(allowed(matrix + "i = zeros([1, 2], i64)\nv = scatter(x, 0, i, 5, \"multiply\")" + call) == "5 15 2 10");
}

}  // namespace
}  // namespace shapefuzz::reference
