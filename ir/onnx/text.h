// A model in ONNX's own text syntax, which `onnx.parser` reads.
#pragma once

#include "ir/onnx/model.h"

namespace shapefuzz::onnx {

/// It is all printable ASCII without an apostrophe, so that it can stand in a comment or a string of Python's: `?`
/// takes the place of anything else in a name.
std::string print_model(const Model& model);

}  // namespace shapefuzz::onnx
