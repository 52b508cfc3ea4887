// Python for the ways to compile a model that take more than one call of `torch.compile`.
#include "ir/torch/build.h"

#include <fmt/format.h>

namespace shapefuzz::torch {
namespace {

bool has_option(const Case& test, std::string_view key, std::string_view value) {
  const auto option = test.options.find(key);
  return option != test.options.end() && option->second == value;
}

std::vector<int> symbolic_axes(const Type& type) {
  std::vector<int> axes;
  for (int axis = 0; axis < type.rank(); ++axis)
    if (!type.dims[axis].constant()) axes.push_back(axis);
  return axes;
}

/// Unlike `mark_dynamic`, this mark lets the compiler specialize a size where it has to.
std::string marking(const Graph& graph) {
  std::string marks;
  for (size_t i = 0; i < graph.body.inputs.size(); ++i)
    if (const std::vector<int> axes = symbolic_axes(graph[graph.body.inputs[i]].type); !axes.empty())
      marks += fmt::format("        torch._dynamo.maybe_mark_dynamic(args[{}], [{}])\n", i, fmt::join(axes, ", "));
  return fmt::format(R"(
def build(model):
    compiled = torch.compile(model, **options)
    def call(*args):
{}        return compiled(*args)
    return call
)",
                     marks);
}

/// AOTInductor's code checks no guards, so the exported program is asked first whether it covers a call.
std::string exporting(const Case& test) {
  std::vector<std::string> shapes;
  for (const ValueId input : test.graph.body.inputs) {
    std::vector<std::string> axes;
    if (!has_option(test, "dynamic", "false"))
      for (const int axis : symbolic_axes(test.graph[input].type)) axes.push_back(fmt::format("{}: auto", axis));
    shapes.push_back(fmt::format("{{{}}}", fmt::join(axes, ", ")));
  }
  return fmt::format(
      R"(
def build(model):
    from torch._inductor import aoti_compile_and_package, aoti_load_package
{}    auto, built = torch.export.Dim.AUTO, []
    def call(*args):
        try:
            built[0](*map(torch.clone, args))
        except (IndexError, AssertionError, RuntimeError):  # No program yet, or none for these sizes.
            program = torch.export.export({}, tuple(map(torch.clone, args)), dynamic_shapes=[{}])
            built[:] = program.module(), aoti_load_package(aoti_compile_and_package(program))
        return built[1](*args)
    return call
)",
      test.graph.state.empty() ? "    module = torch.nn.Module()\n    module.forward = model\n" : "",
      test.graph.state.empty() ? "module" : "model", fmt::join(shapes, ", "));
}

}  // namespace

bool is_exported(const Case& test) { return has_option(test, "export", "true"); }

bool is_marked(const Case& test) { return has_option(test, "dynamic", "marked"); }

std::string spell_build(const Case& test) {
  if (is_exported(test)) return exporting(test);
  return is_marked(test) ? marking(test.graph) : "";
}

std::string_view compiled_model(const Case& test) {
  return is_exported(test) || is_marked(test) ? "build(model)" : "torch.compile(model, **options)";
}

}  // namespace shapefuzz::torch
