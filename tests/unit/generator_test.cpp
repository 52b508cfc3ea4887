#include <algorithm>
#include <set>

#include "fuzz/random.h"
#include "reference/interpreter.h"
#include "tests/unit/support.h"

namespace shapefuzz::fuzz {
namespace {

TEST_CASE("a case depends on its seed and index alone") {
  CHECK(print_case(generate({}, 1, 7)) == print_case(generate({}, 1, 7)));
  CHECK(print_case(generate({}, 1, 7)) != print_case(generate({}, 1, 8)));
  CHECK(print_case(generate({}, 1, 7)) != print_case(generate({}, 2, 7)));
}

TEST_CASE("graphs are proven valid, reach every op, and run at eight shapes with sizes 0 and 1") {
  std::set<std::string_view> reached;
  for (uint64_t index = 0; index < 3000; ++index) {
    const Case test = generated(index);
    INFO("case ", index, "\n", print_graph(test.graph));
    REQUIRE(test.graph.op_count() == 10);
    for (const Node& node : test.graph.body.nodes) {
      REQUIRE(node.requirements.empty());
      reached.insert(node.op->name);
    }
    REQUIRE(complaint([&] { reference::expect(test, {}); }) == "");

    std::set<Shape> shapes;
    std::set<int64_t> sizes;
    for (const Call& call : test.calls) {
      Shape all;
      for (const Datum& datum : call)
        if (const auto* tensor = std::get_if<HostTensor>(&datum))
          all.insert(all.end(), tensor->shape().begin(), tensor->shape().end());
      shapes.insert(all);
      sizes.insert(all.begin(), all.end());
    }
    REQUIRE(shapes.size() == 8);
    REQUIRE((sizes.contains(0) && sizes.contains(1)));
  }
  for (const OpRecord& op : all_ops())
    CHECK_MESSAGE(reached.contains(op.name) == (op.family != Family::control), op.name);
}

TEST_CASE("only the ops and dtypes that were asked for appear") {
  GeneratorSettings settings;
  settings.only = {"cat", "one_hot", "mul"};
  settings.dtypes = {DType::f64, DType::i64};
  for (uint64_t index = 0; index < 50; ++index) {
    const Graph graph = generate(settings, 1, index).graph;
    for (const Node& node : graph.body.nodes) {
      REQUIRE(std::ranges::count(settings.only, node.op->name) == 1);
      REQUIRE(settings.dtypes.contains(node.result_dtype));
    }
  }
  settings.only = {"bitwise_not"};
  settings.dtypes = dtypes::floats;
  CHECK_THROWS_AS(generate(settings, 1, 0), UsageError);
}

TEST_CASE("a given case is extended") {
  GeneratorSettings settings;
  settings.ops = 3;
  for (uint64_t index = 0; index < 100; ++index) {
    settings.from = generated(index, 4);
    if (std::ranges::any_of(reference::expect(*settings.from, {}),
                            [](const auto& call) { return !call.undecidable.empty(); }))
      continue;
    const Case test = generate(settings, 1, index);
    REQUIRE(test.graph.op_count() == 7);
    for (int i = 0; i < 4; ++i) REQUIRE(test.graph.body.nodes[i].op == settings.from->graph.body.nodes[i].op);
    REQUIRE(complaint([&] { reference::expect(test, {}); }) == "");
  }
}

}  // namespace
}  // namespace shapefuzz::fuzz
