// An ONNX file as plain structs, which keep protobuf's headers out of all files but one.
#pragma once

#include <filesystem>
#include <map>

#include "ir/graph.h"
#include "ir/host_tensor.h"

namespace shapefuzz::onnx {

/// A literal size, the name of a symbolic one, or an empty name for one that is unknown.
using Dim = std::variant<int64_t, std::string>;

struct ValueInfo {
  std::string name;
  std::optional<DType> dtype{};
  std::optional<std::vector<Dim>> dims{};
};

struct GraphInfo;

/// An Operand stands for an integer, a float, a string, or a list of one of these.
using Attribute = std::variant<Operand, HostTensor, std::shared_ptr<const GraphInfo>>;

struct NodeInfo {
  std::string op_type;
  std::vector<std::string> inputs;  ///< An empty name leaves one out, as in `outputs`.
  std::vector<std::string> outputs;
  std::vector<std::pair<std::string, Attribute>> attributes{};
  std::string domain{};
};

struct GraphInfo {
  std::vector<ValueInfo> inputs;  ///< Without those that have an initializer.
  std::vector<std::pair<std::string, HostTensor>> initializers;
  std::vector<NodeInfo> nodes;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> intermediates;
};

struct Model {
  std::map<std::string, int64_t> opsets;  ///< By domain.
  GraphInfo graph;
};

// These throw InvalidProgram for a malformed file, and Unsupported for types that the IR lacks. External data must lie
// under the folder of the file.
Model read_model(const std::filesystem::path& path);
HostTensor read_tensor(const std::filesystem::path& path);

/// The oldest version of the file format that has the opset, but at least 8. A runtime refuses newer ones than its own.
int64_t format_version(int64_t opset);
std::string serialize(const Model& model);
std::string serialize(const HostTensor& tensor);

/// ONNX's numbers for element types.
DType dtype_of(int64_t code);
int64_t code_of(DType dtype);

}  // namespace shapefuzz::onnx
