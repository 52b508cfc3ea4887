#include "driver/onnx_cases.h"

#include <algorithm>

#include "fuzz/random.h"
#include "ir/error.h"
#include "ir/onnx/convert.h"
#include "minimizer/edited.h"
#include "targets/heavy.h"

namespace shapefuzz::driver {
namespace {

namespace fs = std::filesystem;
using targets::Outcome;
using targets::Verdict;

constexpr std::string_view model_file = "model.onnx";

fs::path data_file(const fs::path& folder, size_t call, std::string_view kind, size_t index) {
  return folder / fmt::format("test_data_set_{}", call) / fmt::format("{}_{}.pb", kind, index);
}

/// The tensors of `kind`, which is `input` or `output`, in one data set.
Call stored(const fs::path& folder, size_t call, std::string_view kind) {
  Call tensors;
  for (fs::path file; fs::exists(file = data_file(folder, call, kind, tensors.size()));)
    tensors.emplace_back(onnx::read_tensor(file));
  return tensors;
}

/// Integers are 0 or 1, which nearly every index and mask may be. Each row starts with 1, so no mask hides all of it.
Call made_up_call(const onnx::Model& model, uint64_t attempt) {
  // Models often need a size of 1, or one that their strides divide.
  constexpr std::array<int64_t, 6> sizes{2, 3, 1, 8, 32, 64};
  fuzz::Random random(0, attempt);
  std::map<std::string, int64_t> named;
  Call call;
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    if (!input.dtype || !input.dims) fail<Unsupported>("the model gives no type or no rank for `{}`", input.name);
    Shape shape;
    for (const onnx::Dim& dim : *input.dims) {
      // In the first attempts, different names get different sizes.
      const int64_t size = attempt < 2 ? sizes.at(attempt) + std::ssize(named) : shape.empty() ? 1 : sizes.at(attempt);
      const auto* literal = std::get_if<int64_t>(&dim);
      shape.push_back(literal != nullptr ? *literal
                                         : named.try_emplace(std::get<std::string>(dim), size).first->second);
    }
    const HostTensor tensor = HostTensor::zeros(*input.dtype, Layout::row_major(shape));
    tensor.layout.for_each_position([&](int64_t position) {
      tensor.store(position, is_float(tensor.dtype)
                                 ? Number(static_cast<double>(random.between(-1000, 1000)) / 500)
                                 : Number(random.between(shape.empty() || position % shape.back() != 0 ? 0 : 1, 1)));
    });
    call.emplace_back(tensor);
  }
  return call;
}

Case with_made_up_calls(const onnx::Model& model) {
  constexpr size_t attempts = 6;
  constexpr size_t wanted = 3;
  std::vector<Call> valid;
  std::string refusal;
  for (size_t attempt = 0; attempt < attempts && valid.size() < wanted; ++attempt) {
    Call call = made_up_call(model, attempt);
    const Case trial = onnx::import_model(model, {call});
    try {
      // What is wrong with made-up inputs is nearly always a size.
      const bool sizes_fit = minimizer::check_sizes(trial);
      if (!(sizes_fit ? targets::is_large(trial) : targets::is_heavy(trial))) reference::expect(trial, {});
      valid.push_back(std::move(call));
    } catch (const InvalidProgram& error) {
      refusal = error.what();
    }
  }
  if (valid.empty()) fail<Unsupported>("it needs a test folder, since no made-up inputs were valid: {}", refusal);
  return onnx::import_model(model, std::move(valid));
}

/// Stored outputs come from some other program, in its own precision and with its own formulas, or were typed in to
/// a few digits. All that they promise is the tolerance by which ONNX's own test runner compares with them.
void allow_for_producer(reference::Tensor& output) {
  constexpr double relative = 1e-3;
  constexpr double absolute = 1e-7;
  if (!is_float(output.dtype)) return;
  reference::Elements elements = output.elements();
  for (reference::Element& element : elements) {
    const reference::Interval real = element.real();
    const double slack = (relative * real.magnitude()) + absolute;
    if (real.is_finite()) element = reference::Interval{real.lo - slack, real.hi + slack};
  }
  output = reference::Tensor::dense(output.dtype, output.shape(), std::move(elements));
}

std::optional<Outcome> stored_mismatch(const Case& test, const fs::path& folder) {
  std::vector<reference::Expectation> expected;
  for (size_t call = 0; call < test.calls.size(); ++call) {
    const Call outputs = stored(folder, call, "output");
    if (outputs.empty()) continue;
    if (expected.empty()) expected = reference::expect(test, {});
    if (!expected[call].undecidable.empty()) continue;
    std::ranges::for_each(std::span(expected[call].observed).first(test.graph.body.outputs.size()), allow_for_producer);
    reference::Coverage uncounted;
    const auto values = reference::with_arguments(reference::observe(outputs), test.arguments(call), expected[call]);
    if (const auto mismatch = reference::compare(test.graph, expected[call], values, uncounted))
      return Outcome{.verdict = Verdict::wrong,
                     .message = fmt::format("test_data_set_{}: the stored {}", call, mismatch->message),
                     .signature = "stored outputs"};
  }
  return std::nullopt;
}

}  // namespace

bool is_onnx_case(const fs::path& path) { return path.extension() == ".onnx" || fs::exists(path / model_file); }

Case load_onnx(const fs::path& path) {
  const onnx::Model model = onnx::read_model(fs::is_directory(path) ? path / model_file : path);
  std::vector<Call> calls;
  while (fs::is_directory(data_file(path, calls.size(), "input", 0).parent_path()))
    calls.push_back(stored(path, calls.size(), "input"));
  return calls.empty() ? with_made_up_calls(model) : onnx::import_model(model, std::move(calls));
}

Outcome check_onnx(targets::Checker& checker, const Case& test, const fs::path& path) {
  // Only a baseline can stand in for the reference.
  std::string unknown;
  for_each_node(test.graph.body, [&](const Node& node) {
    if (node.opaque && !checker.target().has_baseline()) unknown = node.name();
  });
  if (!unknown.empty())
    return {.verdict = Verdict::unsupported, .message = "the reference does not define this use of " + unknown};
  const Outcome outcome = checker.check(test);
  if (outcome.verdict != Verdict::pass) return outcome;
  try {
    return stored_mismatch(test, path).value_or(outcome);
  } catch (const std::runtime_error& error) {
    return {.verdict = Verdict::invalid, .message = fmt::format("a stored output cannot be read: {}", error.what())};
  }
}

void save_onnx(const Case& test, const fs::path& path) {
  const bool bare = path.extension() == ".onnx";
  write_file(bare ? path : path / model_file, serialize(onnx::export_model(test)));
  if (bare) return;
  for (size_t call = 0; fs::remove_all(data_file(path, call, "input", 0).parent_path()) > 0;) ++call;
  for (size_t call = 0; call < test.calls.size(); ++call) {
    fs::create_directories(data_file(path, call, "input", 0).parent_path());
    for (size_t i = 0; i < test.calls[call].size(); ++i)
      write_file(data_file(path, call, "input", i), onnx::serialize(std::get<HostTensor>(test.calls[call][i])));
  }
}

}  // namespace shapefuzz::driver
