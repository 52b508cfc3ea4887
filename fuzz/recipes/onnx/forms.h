#pragma once

#include "fuzz/draft.h"

namespace shapefuzz::fuzz {

/// Tries to add a node in a form that only ONNX has: with its attributes, its initializers and its optional inputs.
/// The form is the one of that `name`, or else any, and its first input is `subject`, if that is given.
bool add_onnx_form(Draft& draft, std::string_view name = {}, std::optional<ValueId> subject = {});

}  // namespace shapefuzz::fuzz
