// Following the elements of small tensors through a graph, so that a shape computed from `Shape` stays symbolic.
#pragma once

#include "ir/graph.h"
#include "ir/host_tensor.h"

namespace shapefuzz::onnx {

/// As `Value::elements` holds them: an Expr for each integer or bool, else a double. Null for a large tensor.
std::shared_ptr<const OperandList> elements_of(const HostTensor& tensor);

/// Gives `Value::elements` to the results of an expanded node, where they follow from those of its operands.
void track_elements(Graph& graph, const Node& node);

/// Throws InvalidProgram if `declared` has known elements and `given` has others.
void require_elements(const Value& declared, const HostTensor& given, std::span<const int64_t> symbols);

}  // namespace shapefuzz::onnx
