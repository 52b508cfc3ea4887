// The reference interpreter: for each call of a case, what a correct implementation may produce.
#pragma once

#include <string>

#include "ir/case.h"
#include "reference/frame.h"

namespace shapefuzz::reference {

struct Expectation {
  std::vector<Tensor> observed;  ///< As `Graph::observed()` orders them.
  std::string undecidable;       ///< If not empty, why nothing can be said of this call.
};

/// Sees each top-level node just before it runs, and may change the elements of the frame's tensors.
using Meddler = std::function<void(const Graph&, const Node&, const Frame&)>;

/// Throws InvalidProgram if any call is invalid, and Unsupported for gradients that it lacks.
std::vector<Expectation> expect(const Case& test, const Profile& profile, const Meddler& meddle = {});

/// Runs every call, and shows the frame after each top-level node. Throws as Frame::run does.
void replay(const Case& test, const std::function<void(size_t call, size_t node, const Frame&)>& visit);

/// The frame in which a call starts, given the state that it finds.
Frame start_call(const Case& test, size_t call, std::span<const Tensor> state, const Profile& profile);

/// One of the values that `tensor` may hold, laid out as it is.
HostTensor sample(const Tensor& tensor);

}  // namespace shapefuzz::reference
