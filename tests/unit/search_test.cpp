#include <atomic>
#include <random>
#include <thread>

#include "ir/files.h"
#include "targets/process.h"
#include "tests/unit/planted.h"

namespace shapefuzz::minimizer {
namespace {

/// `ops` ops in a row, with `sin` and then `cos` at `position`.
Case long_row(int ops, int position) {
  std::string text = "size n\ninput v0: f32[n, 6]\n";
  for (int i = 0; i < ops; ++i)
    text += fmt::format("v{} = {}(v{})\n", i + 1, i == position ? "sin" : i == position + 1 ? "cos" : "neg", i);
  return parse(fmt::format("{}return v{}\ncall n=50\nv0 = 0.3", text, ops));
}

bool has_pair(const Case& test) { return holds(test, "sin") && holds(test, "cos"); }

/// Wrong values in the first output that the result of one of `ops` flows into.
Outcome wrong_after(const Case& test, const std::set<std::string>& ops) {
  std::set<ValueId> spoiled;
  for (const Node& node : test.graph.body.nodes) {
    bool bad = ops.contains(node.name());
    for_each_use(node, [&](ValueId id) { bad |= spoiled.contains(id); });
    if (bad) spoiled.insert(node.results.begin(), node.results.end());
  }
  const std::vector<ValueId>& outputs = test.graph.body.outputs;
  const auto first = std::ranges::find_if(outputs, [&](ValueId id) { return spoiled.contains(id); });
  if (first == outputs.end()) return {};
  const auto index = static_cast<size_t>(first - outputs.begin());
  return {.verdict = Verdict::wrong,
          .signature = "values",
          .mismatch = reference::Mismatch{.index = index, .message = {}, .expected = {}}};
}

TEST_CASE("the search never slips to another failure") {
  const Case test = parse("input x: f32[2]\na = neg(x)\nb = sin(a)\nc = cos(b)\nreturn c\ncall\nx = 1");
  const Minimized reduced = minimize(test, crash(), [](const Case& candidate) {
    return crash(holds(candidate, "neg") && holds(candidate, "cos") ? "planted" : "another");
  });
  CHECK(reduced.test.graph.op_count() == 2);
  CHECK(reduced.outcome.signature == "planted");
}

TEST_CASE("a failure that points at its call and node is isolated in one query") {
  const Case test = generated(3, 50);
  Outcome failure = crash();
  failure.call = 0;
  failure.node = 30;
  int queries = 0;
  const Minimized reduced = minimize(test, failure, [&](const Case&) {
    if (++queries > 1) throw targets::Interrupted();
    return failure;
  });
  CHECK_FALSE(reduced.finished);
  CHECK(reduced.test.calls.size() == 1);
  REQUIRE(reduced.test.graph.op_count() == 1);
  CHECK(reduced.test.graph.body.nodes[0].name() == test.graph.body.nodes[30].name());
}

TEST_CASE("an op that the error names is tried first") {
  Outcome failure = crash();
  failure.detail = "LoweringException: AssertionError\n  target: aten.cos.default";
  const Minimized reduced = minimize(long_row(300, 170), failure,
                                     [&](const Case& candidate) {
                                       REQUIRE(candidate.graph.op_count() <= 2);
                                       return has_pair(candidate) ? failure : Outcome();
                                     },
                                     {.polish_queries = 0});
  CHECK(reduced.test.graph.op_count() == 2);
  CHECK(reduced.queries == 3);
}

TEST_CASE("without a clue, the queries grow with the logarithm of the graph") {
  for (const int position : {0, 137, 255, 256, 400, 510}) {
    const Minimized reduced = reduce(long_row(512, position), has_pair);
    CHECK(reduced.test.graph.op_count() == 2);
    CHECK(reduced.op_queries <= 20);
  }
}

TEST_CASE("a wrong result is traced to its first wrong value") {
  const Case test = long_row(60, 21);
  const auto oracle = [](const Case& candidate) { return wrong_after(candidate, {"sin"}); };
  const Minimized reduced = minimize(test, oracle(test), oracle, {.polish_queries = 0});
  CHECK(reduced.test.graph.op_count() == 1);
  CHECK(reduced.op_queries == 2);
}

TEST_CASE("a wrong result does not slip to another output's") {
  // The first output is wrong only beside `exp`, so that its own nodes alone pass, while `cos` is always wrong.
  const Case test = parse("input x: f32[2]\nb = cos(x)\ne = exp(x)\na = sin(x)\nreturn a, b, e\ncall\nx = 1");
  const auto oracle = [](const Case& candidate) {
    return wrong_after(candidate, {"cos", holds(candidate, "exp") ? "sin" : ""});
  };
  const Case reduced = minimize(test, oracle(test), oracle).test;
  CHECK(holds(reduced, "sin"));
  CHECK(holds(reduced, "exp"));
}

TEST_CASE("sizes share a compile where the oracle says which call failed") {
  const Case test = parse("size n\ninput x: f32[n]\ny = sin(x)\nreturn y\ncall n=1000\nx = 1");
  const auto queries = [&](bool names_call) {
    const auto oracle = [&](const Case& candidate) {
      for (size_t call = 0; call < candidate.calls.size(); ++call) {
        if (!holds(candidate, "sin") || first_input(candidate, call).layout.count() < 300) continue;
        Outcome failure = crash();
        if (names_call) failure.call = call;
        return failure;
      }
      return Outcome();
    };
    const Minimized reduced = minimize(test, oracle(test), oracle);
    CHECK(first_input(reduced.test, 0).shape() == Shape{300});
    return reduced.queries;
  };
  CHECK(queries(true) < queries(false));
}

TEST_CASE("helpers change neither the result nor the count of queries") {
  const Case test = long_row(100, 70);
  const auto oracle = [](const Case& candidate) {
    return has_pair(candidate) && first_input(candidate, 0).layout.count() > 20 ? crash() : Outcome();
  };
  std::atomic<int> helped = 0;
  const auto start = [&](const std::stop_token&) -> Oracle {
    return [&](const Case& candidate) { return ++helped, oracle(candidate); };
  };
  const auto yielding = [&](const Case& candidate) { return std::this_thread::yield(), oracle(candidate); };
  const Minimized alone = minimize(test, crash(), oracle);
  for (int run = 0; run < 3 || (helped == 0 && run < 100); ++run) {
    const Minimized together = minimize(test, crash(), yielding, {.helpers = 3, .start_helper = start});
    CHECK(print_case(together.test) == print_case(alone.test));
    CHECK(together.queries == alone.queries);
  }
  CHECK(helped > 0);
}

TEST_CASE("a flaky failure is reduced all the way, and one that never comes back is given up") {
  const Case test = long_row(40, 17);
  int minimal = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto half_the_time = [&](const Case& candidate) {
      return has_pair(candidate) && random() % 2 == 0 ? crash() : Outcome();
    };
    minimal += minimize(test, crash(), half_the_time).test.graph.op_count() == 2 ? 1 : 0;
  }
  CHECK(minimal >= 19);

  const Minimized gone = minimize(test, crash(), [](const Case&) { return Outcome(); }, {.polish_queries = 0});
  CHECK_FALSE(gone.finished);
  CHECK(gone.queries <= 11);
}

TEST_CASE("an interrupted search goes on from its journal, and another case does not") {
  const ScratchDir scratch;
  const Settings settings{.journal = scratch.path() / "progress"};
  const Case test = long_row(400, 333);
  const auto interrupt = [&] {
    int queries = 0;
    return minimize(
        test, crash(),
        [&](const Case& candidate) {
          if (++queries > 6) throw targets::Interrupted();
          return has_pair(candidate) ? crash() : Outcome();
        },
        settings);
  };
  const int reached = interrupt().test.graph.op_count();
  REQUIRE(reached < 200);
  const Minimized resumed = reduce(
      test,
      [&](const Case& candidate) {
        REQUIRE(candidate.graph.op_count() <= reached);
        return has_pair(candidate);
      },
      settings);
  CHECK(resumed.resumed);
  CHECK(resumed.test.graph.op_count() == 2);
  CHECK_FALSE(std::filesystem::exists(settings.journal));

  interrupt();
  CHECK_FALSE(reduce(long_row(400, 12), has_pair, settings).resumed);
}

}  // namespace
}  // namespace shapefuzz::minimizer
