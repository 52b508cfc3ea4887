#include <fmt/format.h>

#include <algorithm>

#include "ir/text/text.h"
#include "ir/torch/build.h"
#include "reports/onnx_program.h"
#include "reports/repro.h"

namespace shapefuzz::reports {
namespace {

using reference::Mismatch;
using targets::Outcome;

constexpr int64_t max_listed_elements = 32;

std::string real_literal(double value) { return torch::number_literal(value, DType::f64); }

/// Python for one of the values that the last call is judged by.
std::string observed(const Graph& graph, size_t index) {
  const size_t outputs = graph.body.outputs.size();
  if (index < outputs) return outputs == 1 ? "result" : fmt::format("result[{}]", index);
  const ValueId id = graph.observed()[index];
  const std::vector<ValueId> inputs = graph.inputs_and_state();
  const size_t input = std::ranges::find(inputs, id) - inputs.begin();
  const std::string name = input < graph.body.inputs.size()
                               ? fmt::format("args[{}]", input)
                               : fmt::format("model.w{}", input - graph.body.inputs.size());
  const bool is_gradient = index - outputs < graph.differentiated().size();
  return is_gradient ? fmt::format("(torch.zeros_like({0}) if {0}.grad is None else {0}.grad)", name) : name;
}

/// The lines that run backward after a call, as the worker does.
std::string backward_pass(const Graph& graph) {
  if (graph.differentiated().empty() || graph.body.outputs.empty()) return "";
  return fmt::format(
      "{}    live = [y for y in {} if getattr(y, \"requires_grad\", False)]\n"
      "    torch.autograd.backward(live, [(torch.arange(y.numel()) % 3 + 1).to(y).reshape(y.shape) for y in live])\n",
      graph.state.empty() ? "" : "    model.zero_grad()\n", graph.body.outputs.size() == 1 ? "[result]" : "result");
}

/// A tolerance around the reference's midpoints that accepts every allowed value and refuses the bad one, if any does.
std::optional<double> common_tolerance(const Mismatch& mismatch, const std::vector<Number>& midpoints) {
  const reference::Elements allowed = mismatch.expected.elements();
  double radius = 0;
  for (size_t i = 0; i < allowed.size(); ++i) {
    if (!is_tight(mismatch.expected.dtype, allowed[i])) return std::nullopt;
    if (const reference::Interval real = allowed[i].real(); is_float(mismatch.expected.dtype) && real.is_finite())
      radius = std::max(radius, real.hi - real.lo);
  }
  if (radius == 0) return 0;
  const double tolerance = std::pow(10, std::ceil(std::log10(radius)));
  const double error = std::abs(mismatch.actual.real() - midpoints[mismatch.position].real());
  return error <= 2 * tolerance ? std::nullopt : std::optional(tolerance);
}

struct Check {
  std::string actual;
  std::string expected;
  std::string condition = "actual == expected";
};

enum class Library : uint8_t { torch, numpy };

Check value_check(const Mismatch& mismatch, const std::string& value, bool is_tensor, Library library) {
  const reference::Tensor& expected = mismatch.expected;
  if (is_tensor && library == Library::torch && expected.layout.count() <= max_listed_elements) {
    const HostTensor midpoints = reference::sample(expected);
    if (const std::optional<double> tolerance = common_tolerance(mismatch, midpoints.elements())) {
      const std::string close =
          fmt::format("torch.allclose(actual, expected, rtol=0, atol={:g}, equal_nan=True)", *tolerance);
      return {value, torch::tensor_literal(midpoints),
              is_float(expected.dtype) ? close : "torch.equal(actual, expected)"};
    }
  }
  const Shape index = coordinates(mismatch.position, expected.shape());
  const std::string element = index.empty() ? value : fmt::format("{}[{}]", value, fmt::join(index, ", "));
  const std::string actual = is_tensor ? element + ".item()" : element;
  const reference::Element allowed = expected.elements()[mismatch.position];
  if (is_float(expected.dtype) && allowed.real().is_nan()) return {actual, real_literal(NAN), "actual != actual"};
  const std::string ends = is_float(expected.dtype)
                               ? real_literal(allowed.real().lo) + ", " + real_literal(allowed.real().hi)
                               : fmt::format("{}, {}", allowed.integer().lo, allowed.integer().hi);
  return {actual, ends, "expected[0] <= actual <= expected[1]"};
}

Check check_for(const Graph& graph, const Mismatch& mismatch, Library library) {
  if (mismatch.kind == Mismatch::Kind::count)
    return {"len(result) if isinstance(result, (tuple, list)) else int(result is not None)",
            std::to_string(graph.body.outputs.size())};
  const std::string value = observed(graph, mismatch.index);
  const Type& type = graph[graph.observed()[mismatch.index]].type;
  switch (mismatch.kind) {
    case Mismatch::Kind::type:
      if (library == Library::numpy) return {value + ".dtype", torch::string_literal(numpy_name(type.dtype))};
      if (type.is_tensor)
        return {fmt::format("getattr({0}, \"dtype\", type({0}))", value), torch::dtype_literal(type.dtype)};
      return {fmt::format("type({})", value), print_type(graph, type)};
    case Mismatch::Kind::shape:
      return {fmt::format("list({}.shape)", value), fmt::format("[{}]", fmt::join(mismatch.expected.shape(), ", "))};
    case Mismatch::Kind::aliasing:
      return {fmt::format("{}.untyped_storage().data_ptr() == {}.untyped_storage().data_ptr()", value,
                          observed(graph, mismatch.partner)),
              fmt::format("{}  # whether they share memory", mismatch.should_alias ? "True" : "False")};
    default: return value_check(mismatch, value, type.is_tensor, library);
  }
}

/// It comes first, so that even a missing compiler gives 125.
std::string error_handler(const Outcome& outcome) {
  if (outcome.marker.empty())
    return "sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(125))\n";
  return fmt::format(
      "def exit_with_status(*error):\n"
      "    traceback.print_exception(*error)\n"
      "    os._exit(1 if {} in \"\".join(traceback.format_exception(*error)) else 125)\n\n"
      "sys.excepthook = exit_with_status\n",
      torch::string_literal(outcome.marker));
}

/// The source that the worker ran, then `limits`, then the calls.
std::string torch_program(const Case& test, const Outcome& outcome, const targets::Target& target,
                          std::string_view limits) {
  std::string text = fmt::format("{}\n{}", target.source(test).value_or(torch::Source()).text, limits);
  const std::string backward = backward_pass(test.graph);
  if (target.compiles_source()) text += fmt::format("compiled = {}\n", torch::compiled_model(test));
  return text + fmt::format("for args in calls():\n    {}{}(*args)\n{}",
                            outcome.mismatch || !backward.empty() ? "result = " : "",
                            target.compiles_source() ? "compiled" : "model", backward);
}

}  // namespace

Repro python_repro(const Case& test, const Outcome& outcome, const targets::Target& target) {
  Case shown = test;
  if (outcome.call) shown.calls.resize(*outcome.call + 1);  // The check is of the last call.
  std::string modules = "os, sys, traceback";
  std::string limits;
  if (outcome.verdict == targets::Verdict::hang) {
    // Unlike a warm worker, a fresh process has to set up its compiler first.
    constexpr double startup_seconds = 30;
    modules = "faulthandler, " + modules;
    limits =
        fmt::format("faulthandler.dump_traceback_later({:g}, exit=True)\n", outcome.timeout_seconds + startup_seconds);
  } else if (outcome.ran_out_of_memory()) {
    modules = "os, resource, sys, traceback";
    limits = fmt::format("resource.setrlimit(resource.RLIMIT_DATA, ({0} << 20, {0} << 20))\n",
                         target.spec().memory_bytes >> 20);
  }

  const std::optional<std::string> model = target.model(shown);
  std::string text =
      fmt::format("import {}\n\n{}\n{}", modules, error_handler(outcome),
                  model ? limits + onnx_program(shown, *model) : torch_program(shown, outcome, target, limits));
  if (outcome.mismatch) {
    const Check check = check_for(shown.graph, *outcome.mismatch, model ? Library::numpy : Library::torch);
    text += fmt::format(
        "\nactual = {}\nexpected = {}\nprint(\"actual:  \", actual, \"\\nexpected:\", expected)\nsys.exit(0 if {} else "
        "1)\n",
        check.actual, check.expected, check.condition);
  }
  return {"repro.py", std::move(text), target.source(shown).value_or(torch::Source()).stored};
}

}  // namespace shapefuzz::reports
