// ONNX models as cases: a bare file, or a folder with `model.onnx` and `test_data_set_N/`.
#pragma once

#include <filesystem>

#include "targets/checker.h"

namespace shapefuzz::driver {

bool is_onnx_case(const std::filesystem::path& path);

/// A model that comes without data gets made-up inputs at a few sizes. Throws InvalidProgram or Unsupported.
Case load_onnx(const std::filesystem::path& path);

/// Checks a case that was loaded from `path`, and then the outputs that are stored there.
targets::Outcome check_onnx(targets::Checker& checker, const Case& test, const std::filesystem::path& path);

/// Writes a `.onnx` file, or for any other name a test folder with the inputs of each call.
void save_onnx(const Case& test, const std::filesystem::path& path);

}  // namespace shapefuzz::driver
