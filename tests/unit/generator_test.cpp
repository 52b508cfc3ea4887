#include <algorithm>
#include <set>

#include "fuzz/random.h"
#include "ir/onnx/convert.h"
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
    for_each_node(test.graph.body, [&](const Node& node) {
      REQUIRE(node.requirements.empty());
      reached.insert(node.op->name);
    });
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
    if (op.family != Family::control) CHECK_MESSAGE(reached.contains(op.name), op.name);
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

TEST_CASE("mutants are valid, differ from their parents, and keep their size over many generations") {
  for (const targets::Appetite& appetite :
       {targets::Appetite{.python = true, .gradient_share = 0.3}, targets::Appetite{.onnx = true}}) {
    GeneratorSettings settings;
    settings.appetite = appetite;
    int changed = 0;
    int kept_ops = 0;
    for (uint64_t line = 0; line < 20; ++line) {
      Case parent = generate(settings, 3, line);
      for (uint64_t generation = 0; generation < 25; ++generation) {
        const Case mutant = mutate(parent, settings, (100 * line) + generation);
        const std::string text = print_case(mutant);
        INFO(print_graph(parent.graph), "became\n", print_graph(mutant.graph));
        REQUIRE(complaint([&] { reference::expect(parse_case(text), {}); }) == "");
        REQUIRE(mutant.graph.op_count() <= 30);
        if (appetite.onnx) onnx::translated(mutant);
        if (generation == 0) REQUIRE(print_case(mutate(parent, settings, 100 * line)) == text);
        changed += static_cast<int>(text != print_case(parent));
        for (const Node& node : parent.graph.body.nodes)
          kept_ops += static_cast<int>(std::ranges::count(mutant.graph.body.nodes, node.name(), &Node::name) > 0);
        parent = mutant;
      }
    }
    CHECK(changed == 500);
    CHECK(kept_ops > 500 * 7);
  }
}

TEST_CASE("steering keeps cases from a trigger, and from nothing wider") {
  const Trigger times_one = trigger_of(parse("input x: f32[2]\ny = mul(x, 1)\nreturn y\ncall\nx = 2"));
  const Trigger times_half = trigger_of(parse("input x: f32[2]\ny = mul(x, 0.5)\nreturn y\ncall\nx = 2"));
  const Trigger empty_neg = trigger_of(parse("input x: f32[0]\ny = neg(x)\nreturn y\ncall\nx = []"));
  const Trigger any_neg{.steps = {{"neg"}}};
  GeneratorSettings settings;
  settings.only = {"mul", "neg", "sin", "cos", "abs"};
  const auto cases_with = [&](const Trigger& trigger) {
    int count = 0;
    for (uint64_t index = 0; index < 300; ++index)
      count += static_cast<int>(pulls(generate(settings, 1, index), trigger));
    return count;
  };
  REQUIRE(cases_with(times_one) > 0);
  REQUIRE(cases_with(empty_neg) > 0);
  settings.steering = {.avoided = {times_one, empty_neg}, .leak = 0};
  CHECK(cases_with(times_one) == 0);
  CHECK(cases_with(empty_neg) == 0);
  CHECK(cases_with(times_half) > 0);
  CHECK(cases_with(any_neg) > 0);
}

}  // namespace
}  // namespace shapefuzz::fuzz
