#pragma once

#include <string>

#include "ir/case.h"

namespace shapefuzz::reports {

/// Python that loads `model` in ONNX Runtime as the worker does and runs the calls of `test`, of which it is the
/// export. It leaves the last call's outputs in `result`, as a list unless there is exactly one.
std::string onnx_program(const Case& test, std::string_view model);

/// NumPy's name.
std::string_view numpy_name(DType dtype);

}  // namespace shapefuzz::reports
