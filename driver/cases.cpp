#include "driver/cases.h"

#include <atomic>

#include "driver/jobs.h"
#include "driver/onnx_cases.h"
#include "ir/error.h"
#include "ir/text/text.h"
#include "ir/torch/stored.h"
#include "targets/scripts.h"

namespace shapefuzz::driver {

namespace fs = std::filesystem;

namespace {

void save_export(const Case& test, const fs::path& path, const targets::TargetSpec& spec, const std::stop_token& stop) {
  const ScratchDir scratch;
  const fs::path source = scratch.path() / "case.py";
  save(test, source);
  targets::Process process({{spec.python, targets::worker_script("export_case.py", scratch.path()), source, path}},
                           targets::Process::Streams::logged, spec.memory_bytes);
  if (const targets::ExitStatus status = process.wait(targets::Deadline::after(targets::Seconds(600), stop));
      status.code != 0 || status.signal != 0)
    fail<Unsupported>("torch.export ends with {}\n{}", status.str(), process.take_log());
}

}  // namespace

Case load(const fs::path& path, const std::string& python, const std::stop_token& stop) {
  if (targets::is_python_case(path)) {
    std::vector<targets::capture::Piece> pieces =
        FileChecker({.name = "reference", .python = python}, stop).python().capture(path);
    if (pieces.empty()) invalid("{} has no calls", path.string());
    return std::move(pieces.front().test);
  }
  return is_onnx_case(path) ? load_onnx(path) : load_case(path);
}

void save(const Case& test, const fs::path& path, const targets::TargetSpec& spec, const std::stop_token& stop) {
  if (path.extension() == ".py")
    torch::save_source(torch::spell_file(test), path);
  else if (path.extension() == ".pt2")
    save_export(test, path, spec, stop);
  else if (path.extension() == ".onnx" || !path.has_extension())
    save_onnx(test, path);
  else
    save_case(test, path);
}

targets::Outcome FileChecker::check(const fs::path& path) {
  if (targets::is_python_case(path)) return python_.check(path);
  Case test;
  try {
    test = load(path);
  } catch (const Unsupported& error) {
    return {.verdict = targets::Verdict::unsupported, .message = error.what()};
  } catch (const std::runtime_error& error) {
    return {.verdict = targets::Verdict::invalid, .message = error.what()};
  }
  return is_onnx_case(path) ? check_onnx(graphs_, test, path) : graphs_.check(test);
}

void write_cases(fuzz::GeneratorSettings settings, uint64_t seed, uint64_t count, Format format, const fs::path& folder,
                 const std::stop_token& stop) {
  fs::create_directories(folder);
  std::atomic<uint64_t> next = 0;
  std::stop_source failed;
  run_jobs(default_jobs(), failed, [&] {
    for (uint64_t index = 0; (index = next++) < count && !failed.stop_requested();) {
      if (stop.stop_requested()) throw targets::Interrupted();
      save(fuzz::generate(settings, seed, index),
           folder / fmt::format("{:06}{}", index, std::array{".sf", ".py", ""}.at(static_cast<size_t>(format))));
    }
  });
}

}  // namespace shapefuzz::driver
