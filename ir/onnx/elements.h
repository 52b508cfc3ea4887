// Following the elements of small tensors through a graph, so that a shape computed from `Shape` stays symbolic.
#pragma once

#include "ir/case.h"

namespace shapefuzz::onnx {

/// As `Value::elements` holds them: an Expr for each integer or bool, else a double. Null for a large tensor.
std::shared_ptr<const OperandList> elements_of(const HostTensor& tensor);

/// Gives `Value::elements` to the results of an expanded node, where they follow from those of its operands.
void track_elements(Graph& graph, const Node& node);

/// Makes the known elements of inputs and state the literals that the data has, or forgets them if the calls differ.
/// An edit may have changed the data, or made an input of a value whose elements were symbolic.
void renew_input_elements(Case& test);

/// Throws InvalidProgram if `declared` has known elements and `given` has others.
void require_elements(const Value& declared, const HostTensor& given, std::span<const int64_t> symbols);

}  // namespace shapefuzz::onnx
