#include "driver/cases.h"

#include <atomic>

#include "driver/jobs.h"
#include "ir/error.h"
#include "ir/text/text.h"

namespace shapefuzz::driver {

namespace fs = std::filesystem;

Case load(const fs::path& path) {
  const fs::path extension = path.extension();
  const bool foreign = extension == ".py" || extension == ".onnx" || extension == ".pt2";
  if (fs::exists(foreign ? path : path / "model.onnx"))
    fail<Unsupported>("{}: this release reads only .sf cases", path.string());
  return load_case(path);
}

targets::Outcome check_file(targets::Checker& checker, const fs::path& path) {
  Case test;
  try {
    test = load(path);
  } catch (const Unsupported& error) {
    return {.verdict = targets::Verdict::unsupported, .message = error.what()};
  } catch (const std::runtime_error& error) {
    return {.verdict = targets::Verdict::invalid, .message = error.what()};
  }
  return checker.check(test);
}

void write_cases(const fuzz::GeneratorSettings& settings, uint64_t seed, uint64_t count, Format format,
                 const fs::path& folder, const std::stop_token& stop) {
  fs::create_directories(folder);
  std::atomic<uint64_t> next = 0;
  std::stop_source failed;
  run_jobs(default_jobs(), failed, [&] {
    for (uint64_t index = 0; (index = next++) < count && !failed.stop_requested();) {
      if (stop.stop_requested()) throw targets::Interrupted();
      const Case test = fuzz::generate(settings, seed, index);
      const fs::path stem = folder / fmt::format("{:06}", index);
      if (format == Format::sf)
        save_case(test, stem.string() + ".sf");
      else
        write_file(stem.string() + ".py", torch::spell_file(test).text);
    }
  });
}

}  // namespace shapefuzz::driver
