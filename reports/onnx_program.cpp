#include "reports/onnx_program.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "ir/text/text.h"
#include "ir/torch/source.h"

namespace shapefuzz::reports {
namespace {

/// The graph for people to read, with the initializers that are short enough.
std::string as_comment(Case test) {
  constexpr size_t max_width = 200;
  test.calls.clear();
  test.options.clear();
  std::istringstream lines(print_case(test));
  std::string text;
  std::string line;
  for (std::getline(lines, line); std::getline(lines, line);) {
    std::ranges::replace_if(line, [](char c) { return c < ' ' || c > '~'; }, '?');
    if (!line.empty()) text += fmt::format("#   {:.{}}{}\n", line, max_width, line.size() > max_width ? " ..." : "");
  }
  return text;
}

std::string hexadecimal(std::string_view bytes) {
  constexpr size_t per_line = 56;
  std::string text;
  for (size_t start = 0; start < bytes.size(); start += per_line)
    text += fmt::format("    \"{:02x}\"\n", fmt::join(std::as_bytes(std::span(bytes.substr(start, per_line))), ""));
  return text;
}

std::string array_literal(const HostTensor& tensor) {
  std::vector<std::string> elements;
  for (const Number& element : tensor.elements()) elements.push_back(torch::number_literal(element, tensor.dtype));
  if (elements.empty())
    return fmt::format("np.zeros([{}], \"{}\")", fmt::join(tensor.shape(), ", "), numpy_name(tensor.dtype));
  return fmt::format("np.array({}, \"{}\")", print_nested(tensor.shape(), elements), numpy_name(tensor.dtype));
}

}  // namespace

std::string_view numpy_name(DType dtype) { return info(dtype).torch_name; }

std::string onnx_program(const Case& test, std::string_view model) {
  const auto option = [&](std::string_view key, const char* fallback) {
    const auto found = test.options.find(key);
    return found == test.options.end() ? fallback : found->second;
  };
  const std::string level = option("level", "all");
  const char* constant = level == "none"       ? "DISABLE_ALL"
                         : level == "basic"    ? "ENABLE_BASIC"
                         : level == "extended" ? "ENABLE_EXTENDED"
                                               : "ENABLE_ALL";
  std::string calls;
  for (const Call& call : test.calls) {
    calls += "    {\n";
    for (size_t i = 0; i < call.size(); ++i)
      calls += fmt::format("        \"x{}\": {},\n", i, array_literal(std::get<HostTensor>(call[i])));
    calls += "    },\n";
  }
  return fmt::format(
      "import ctypes\nimport numpy as np\nimport onnxruntime\n\n"
      "# The bytes of this ONNX model:\n{}model = bytes.fromhex(\n{})\ncalls = [\n{}]\n\n"
      "options = onnxruntime.SessionOptions()\n"
      "options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_{}\n"
      "options.intra_op_num_threads = {}\n"
      "# With these two, memory that a kernel forgets to write holds the same junk in every run.\n"
      "options.enable_cpu_mem_arena = False\n"
      "ctypes.CDLL(None).mallopt(-6, 0xBD)  # M_PERTURB\n"
      "session = onnxruntime.InferenceSession(model, options, providers=[\"CPUExecutionProvider\"])\n"
      "for inputs in calls:\n    result = session.run(None, inputs){}\n",
      as_comment(test), hexadecimal(model), calls, constant, std::stoi(option("threads", "1")),
      test.graph.body.outputs.size() == 1 ? "[0]" : "");
}

}  // namespace shapefuzz::reports
