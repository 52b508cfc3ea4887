#pragma once

#include <map>
#include <string>

#include "ir/graph.h"
#include "ir/host_tensor.h"

namespace shapefuzz {

/// One datum for each input of the graph.
using Call = std::vector<Datum>;

/// Settings of a target, such as `dynamic=true`.
using Options = std::map<std::string, std::string, std::less<>>;

/// A graph and a sequence of calls. A target compiles the graph once and runs the calls in order.
struct Case {
  Graph graph;
  std::vector<Datum> state;  ///< What `graph.state` holds before the first call.
  std::vector<Call> calls;
  bool grad_enabled = true;
  Options options;

  /// The arguments of a call and then the initial state, as `graph.inputs_and_state()` orders them.
  std::vector<Datum> arguments(size_t call) const;
};

void require_in_range(const Value& symbol, int64_t value);

/// The value of each integer that `arguments` determine, indexed by ValueId. `arguments` follow
/// `graph.inputs_and_state()`. Throws InvalidProgram if they do not fit the declared types, layouts or aliasing.
std::vector<int64_t> bind_symbols(const Graph& graph, std::span<const Datum> arguments);

}  // namespace shapefuzz
