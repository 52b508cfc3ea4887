#pragma once

#include "fuzz/draft.h"

namespace shapefuzz::fuzz {

/// Tries to add one node in a form that only ONNX has: with its attributes, its initializers and its optional inputs.
bool add_onnx_form(Draft& draft);

}  // namespace shapefuzz::fuzz
