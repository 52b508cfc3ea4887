// The worker's side of the protocol, for a compiler that is called from C++.
#pragma once

#include "targets/protocol.h"

namespace shapefuzz::targets {

/// Takes the arguments and then the state, may write to them, and returns the outputs.
using Compiled = std::function<std::vector<Datum>(std::span<const Datum>)>;
/// May throw Unsupported or UsageError. Any other exception counts as a crash.
using Compiler = std::function<Compiled(const Graph& graph, const Options& options, bool baseline)>;

/// Answers requests on standard input until it ends. From here on, standard output goes to standard error.
void serve(const std::string& version, const Compiler& compile);

}  // namespace shapefuzz::targets
