// How small an error the reference catches: `bench-sensitivity PYTHON SEED GRAPHS`.
//
// Runs generated graphs on PyTorch eager, and scales one f32 output of each by 1 + 1e-4 before it is judged.
#include <fmt/core.h>

#include <algorithm>

#include "fuzz/generator.h"
#include "fuzz/random.h"
#include "targets/transcript.h"

namespace {

using namespace shapefuzz;

constexpr double planted_error = 1e-4;

struct Tally {
  int64_t with_f32_output = 0;
  int64_t changed = 0;  ///< Scaling leaves zeros, infinities, NaN and empty tensors as they are.
  int64_t caught = 0;
  reference::Coverage floats;
};

void count_float_outputs(const Graph& graph, const reference::Expectation& expected, reference::Coverage& floats) {
  for (const reference::Tensor& output : std::span(expected.observed).first(graph.body.outputs.size())) {
    if (!is_float(output.dtype)) continue;
    for (const reference::Element& element : output.elements())
      floats += {1, element.real().is_anything() ? 0 : 1, is_tight(output.dtype, element) ? 1 : 0};
  }
}

bool plant_error(const HostTensor& output) {
  const Bytes before = output.packed();
  output.layout.for_each_position(
      [&](int64_t position) { output.store(position, output.load(position).real() * (1 + planted_error)); });
  return output.packed() != before;
}

void run(const Case& test, const targets::Target& target, targets::WorkerSlot& worker, fuzz::Random random,
         Tally& tally) {
  const Graph& graph = test.graph;
  std::vector<size_t> candidates;
  for (size_t i = 0; i < graph.body.outputs.size(); ++i)
    if (const Type& type = graph[graph.body.outputs[i]].type; type.is_tensor && type.dtype == DType::f32)
      candidates.push_back(i);
  const std::optional<size_t> victim = candidates.empty() ? std::nullopt : std::optional(random.pick(candidates));

  if (worker.is_empty()) worker.start(*target.worker());
  const targets::Transcript transcript =
      worker.ask({.source = target.source(test)->text}, test.calls.size(), targets::Seconds(60));
  if (transcript.failure) return;
  auto next = transcript.replies.begin();
  bool changed = false;
  bool caught = false;
  for (const reference::Expectation& expected : reference::expect(test, target.profile())) {
    const auto reply = next++;
    if (!expected.undecidable.empty()) continue;
    count_float_outputs(graph, expected, tally.floats);
    reference::Coverage ignored;
    if (!victim || compare(graph, expected, reply->values, ignored)) continue;
    changed |= plant_error(std::get<HostTensor>(reply->values[*victim].value));
    caught |= compare(graph, expected, reply->values, ignored).has_value();
  }
  tally.with_f32_output += victim ? 1 : 0;
  tally.changed += changed ? 1 : 0;
  tally.caught += caught ? 1 : 0;
}

double percent(int64_t part, int64_t whole) { return 100.0 * static_cast<double>(part) / static_cast<double>(whole); }

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: bench-sensitivity PYTHON SEED GRAPHS");
  const auto target = targets::Target::create({.name = "eager", .python = argv[1]});
  const uint64_t seed = std::stoull(argv[2]);
  targets::WorkerSlot worker(*target, {});
  fuzz::GeneratorSettings settings;
  settings.appetite = target->appetite();

  Tally tally;
  for (uint64_t index = 0, graphs = std::stoull(argv[3]); index < graphs; ++index)
    run(fuzz::generate(settings, seed, index), *target, worker, {~seed, index}, tally);
  fmt::print("float output elements: {}, {:.1f}% bounded, {:.1f}% tightly\n", tally.floats.elements,
             percent(tally.floats.bounded, tally.floats.elements), percent(tally.floats.tight, tally.floats.elements));
  fmt::print("graphs with an f32 output: {}, error caught in {:.1f}%; of the {} whose output it changed, in {:.1f}%\n",
             tally.with_f32_output, percent(tally.caught, tally.with_f32_output), tally.changed,
             percent(tally.caught, tally.changed));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
