// A node that is one of ONNX's ops. It keeps its own op, opset and attributes, since those are what trigger bugs.
#pragma once

#include <string>

#include "ir/graph.h"

namespace shapefuzz {

class Inference;

/// The node's operands are its inputs, with `none` for one that is left out, and then the values of its attributes.
/// An attribute that holds a tensor names a tensor of the state.
struct OnnxCall {
  std::string op_type;
  int64_t opset = 0;
  std::string domain{};
  std::vector<std::string> attributes{};
  std::vector<bool> outputs{true};  ///< For each position, whether it is asked for, and so is among the results.
};

namespace onnx {

/// What `Node::name` puts before the op type.
inline constexpr std::string_view prefix = "onnx.";
inline constexpr int64_t newest_opset = 27;
/// For nodes that we write ourselves. ONNX Runtime has run it since 1.14.
inline constexpr int64_t usual_opset = 18;

using Attributes = std::vector<std::pair<std::string, Operand>>;

Node make_node(OnnxCall call, OperandList inputs, const Attributes& attributes = {});
std::span<const Operand> inputs_of(const Node& node);
/// For a node that joins `graph`: that of its ONNX nodes, since a model has only one.
int64_t opset_of(const Graph& graph);

/// Checks a new node as `infer` does. If its meaning is unknown it becomes opaque, the caller must give its results
/// their types, and the reason is returned.
std::optional<std::string> infer_or_make_opaque(Graph& graph, Node& node);

/// The `infer` function of the record that all ONNX nodes share: it builds the expansion.
void expand(Inference& in);

/// Whether the elements of that input decide the shape of a result, or which axes the op works on.
bool steers(std::string_view op_type, size_t input);

}  // namespace onnx
}  // namespace shapefuzz
