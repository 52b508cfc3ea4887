// How a case's Python compiles its model.
#pragma once

#include <string>

#include "ir/case.h"

namespace shapefuzz::torch {

/// `export=true`: through `torch.export` and AOTInductor.
bool is_exported(const Case& test);
/// `dynamic=marked`: just the symbolic sizes of the inputs are marked as dynamic.
bool is_marked(const Case& test);

/// The definition of `build(model)`, or nothing if the case needs only `torch.compile`.
std::string spell_build(const Case& test);
/// An expression for the compiled model, given what `spell_file` defines.
std::string_view compiled_model(const Case& test);

}  // namespace shapefuzz::torch
