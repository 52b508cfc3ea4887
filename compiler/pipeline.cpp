#include "compiler/pipeline.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/graph/passes.h"
#include "compiler/lower/lower.h"
#include "compiler/passes/passes.h"
#include "ir/edit.h"
#include "ir/error.h"
#include "ir/inline.h"
#include "ir/text/text.h"

namespace shapefuzz::compiler {
namespace {

template <class Subject>
struct Pass {
  std::string_view name;
  void (*run)(Subject&, Rewrites&);
};

constexpr std::array graph_passes{
    Pass<Graph>{"simplify", simplify},
    // After simplifying, which makes more nodes equal.
    Pass<Graph>{"common-nodes", merge_common_nodes},
    Pass<Graph>{"dead-nodes", [](Graph& graph, Rewrites& /*rewrites*/) { remove_dead_nodes(graph); }},
};

/// Lowering always runs. What can be skipped is its fusing of producers into consumers.
constexpr std::string_view fusing = "fuse-producers";

constexpr std::array loop_passes{
    Pass<Program>{"hoist-checks", hoist_checks},
    // Before collapsing, while kernels over one shape still have the same loops.
    Pass<Program>{"fuse-kernels", fuse_kernels},
    // Fusion leaves stores behind whose only reader now takes the value from a register.
    Pass<Program>{"dead-stores", remove_dead_stores},
    Pass<Program>{"fuse-rows", fuse_rows},
    Pass<Program>{"collapse-loops", collapse_loops},
    Pass<Program>{"vectorize", choose_vector_loops},
    // Last, since it pins the order of the steps.
    Pass<Program>{"release-buffers", release_buffers},
};

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  std::ranges::transform(graph_passes, std::back_inserter(names), &Pass<Graph>::name);
  names.push_back(fusing);
  std::ranges::transform(loop_passes, std::back_inserter(names), &Pass<Program>::name);
  return names;
}

Program plan(Graph graph, const PipelineSettings& settings) {
  for (const std::string& name : settings.skipped_passes)
    if (std::ranges::count(pass_names(), name) == 0)
      fail<UsageError>("unknown pass `{}`; the passes are {}", name, fmt::join(pass_names(), ", "));

  int made = 0;
  const auto run_all = [&](const auto& passes, auto& subject, const auto& print) {
    for (const auto& pass : passes) {
      if (settings.skipped_passes.contains(pass.name)) continue;
      Rewrites rewrites([&](std::string_view rule) {
        if (made == settings.rewrite_limit) return false;
        ++made;
        if (settings.on_rewrite) settings.on_rewrite(pass.name, rule);
        return true;
      });
      pass.run(subject, rewrites);
      if (settings.dump) settings.dump(pass.name, print());
    }
  };
  inline_composites(graph, [](const Node& node) { return has_lowering(*node.op); });
  run_all(graph_passes, graph, [&] { return print_graph(graph); });
  Program program = lower(graph, !settings.skipped_passes.contains(fusing));
  if (settings.dump) settings.dump(fusing, print_program(program, graph));
  run_all(loop_passes, program, [&] { return print_program(program, graph); });
  return program;
}

}  // namespace shapefuzz::compiler
