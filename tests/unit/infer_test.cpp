#include "tests/unit/support.h"

namespace shapefuzz {
namespace {

Case with_node(const std::string& node) {
  return parse(
      "size n in 0..9\nsize m in 1..9\ninput x: f32[n, m]\ninput i: i32[m]\ninput b: bool[n]\ninput d: f64[]\n"
      "input u: u8[m]\ninput c: i8[m]\ninput h: f16[m]\ninput g: bf16[m]\nv = " +
      node + "\nreturn v");
}

std::string type_of(const std::string& node) {
  const Graph graph = with_node(node).graph;
  return print_type(graph, graph[graph.body.outputs[0]].type);
}

size_t requirements_of(const std::string& node) { return with_node(node).graph.body.nodes[0].requirements.size(); }

TEST_CASE("dtypes promote as in PyTorch") {
  CHECK(type_of("add(i, 2)") == "i32[m]");
  CHECK(type_of("add(i, 2.5)") == "f32[m]");
  CHECK(type_of("add(x, d)") == "f32[n, m]");
  CHECK(type_of("add(i, d)") == "f64[m]");
  CHECK(type_of("add(b, 1)") == "i64[n]");
  CHECK(type_of("add(u, c)") == "i16[m]");
  CHECK(type_of("add(h, g)") == "f32[m]");
  CHECK(type_of("div(i, i)") == "f32[m]");
  CHECK(type_of("sum(b)") == "i64[]");
}

TEST_CASE("sizes flow through ops as expressions") {
  CHECK(type_of("cat([x, x], 1)") == "f32[n, 2 * m]");
  CHECK(type_of("reshape(x, [-1, m])") == "f32[n, m]");
  CHECK(type_of("flatten(x)") == "f32[m * n]");
  CHECK(type_of("slice(x, 1, 1)") == "f32[n, m - 1]");
  CHECK(type_of("slice(x, 0, step=2)") == "f32[(n + 1) // 2, m]");
  CHECK(type_of("full([n + m + 118], 0)") == "i64[m + n + 118]");
}

TEST_CASE("what holds only for some sizes becomes a requirement") {
  CHECK(requirements_of("amax(x, 1)") == 0);
  CHECK(requirements_of("amax(x, 0)") == 1);
  CHECK(requirements_of("add(x, b)") == 1);
  CHECK(requirements_of("select(x, 1, m - 1)") == 0);
  CHECK(requirements_of("squeeze(x, 0)") == 1);
  CHECK_THROWS_AS(with_node("select(x, 1, 9)"), InvalidProgram);
}

}  // namespace
}  // namespace shapefuzz
