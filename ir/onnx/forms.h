#pragma once

#include "ir/onnx/writer.h"
#include "ir/op.h"

namespace shapefuzz::onnx {

/// Writes an ATen node in ONNX's ops, and gives its result. Nothing if its op, or the way it is called, has no form.
std::optional<Term> write_form(Writer& out, const NodeView& node);

}  // namespace shapefuzz::onnx
