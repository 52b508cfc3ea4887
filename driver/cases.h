// Reading and writing the case files that users name.
#pragma once

#include <filesystem>

#include "fuzz/generator.h"
#include "targets/python_checker.h"

namespace shapefuzz::driver {

/// Throws InvalidProgram for a malformed case, Unsupported for a model that the IR cannot hold, and
/// UsageError for a file that cannot be read.
/// A Python case is captured in `python`, and gives the graph of its first call.
Case load(const std::filesystem::path& path, const std::string& python = targets::TargetSpec().python,
          const std::stop_token& stop = {});

/// Checks case files of any format on one target, whose workers it keeps warm.
class FileChecker {
 public:
  /// Throws as Target::create does.
  FileChecker(const targets::TargetSpec& spec, const std::stop_token& stop)
      : target_(targets::Target::create(spec)),
        graphs_(*target_, stop, targets::LooseBounds::estimate),
        python_(graphs_, stop) {}

  /// A file that cannot be loaded gets a verdict too.
  targets::Outcome check(const std::filesystem::path& path);

  targets::Checker& graphs() { return graphs_; }
  targets::PythonChecker& python() { return python_; }

 private:
  std::unique_ptr<targets::Target> target_;
  targets::Checker graphs_;
  targets::PythonChecker python_;
};

/// Writes `test` in the format that the extension of `path` names, or without one as an ONNX test folder. A `.pt2`
/// export is made in `spec.python`. Throws Unsupported if the format cannot hold the case.
void save(const Case& test, const std::filesystem::path& path, const targets::TargetSpec& spec = {},
          const std::stop_token& stop = {});

enum class Format : uint8_t { sf, torch, onnx };

/// Writes the first `count` cases of `seed` into `folder`, named by their index.
void write_cases(fuzz::GeneratorSettings settings, uint64_t seed, uint64_t count, Format format,
                 const std::filesystem::path& folder, const std::stop_token& stop);

}  // namespace shapefuzz::driver
