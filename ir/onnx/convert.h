// Cases from ONNX models and back. Import then export keeps every node.
#pragma once

#include "ir/case.h"
#include "ir/onnx/model.h"

namespace shapefuzz::onnx {

/// Initializers become the state. `calls` give what the declarations leave open, and the inputs that decide a shape
/// and are the same in every call keep those elements. Throws InvalidProgram or Unsupported.
Case import_model(const Model& model, std::vector<Call> calls);

/// Throws Unsupported if `translated` does.
Model export_model(const Case& test);

/// `test` with ONNX's ops in place of ATen's, and plain inputs. Beside branches and loops there remain only `item` and
/// `full`, to carry a loop's count, counter and condition between tensors and numbers. Throws Unsupported for what
/// ONNX cannot say, such as a write, a Python number as an argument, or an op that it lacks.
Case translated(Case test);

/// The ONNX nodes that `translated` would put in place of `node`, which has been checked against `test.graph`.
/// Nothing if it would refuse. The graph gains only unused values.
std::optional<std::vector<Node>> trial_translation(Case& test, const Node& node);

/// Adds an initializer, whose elements are known if they are a few integers.
ValueId add_constant(Case& test, HostTensor tensor);

}  // namespace shapefuzz::onnx
