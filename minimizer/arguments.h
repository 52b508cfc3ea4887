// Changing the data of a case, for the reductions to share. Tensors are cropped, so what remains keeps its values.
#pragma once

#include "minimizer/reductions.h"

namespace shapefuzz::minimizer {

/// For each call, as `bind_symbols` gives them.
using Bindings = std::vector<std::vector<int64_t>>;

Bindings bindings_of(const Case& test);

/// Makes the state and every call's arguments fit the graph's declarations under `bindings`.
void rebind(Case& candidate, const Bindings& bindings, Keep keep);

/// Replaces the tensor of an input in every call, or that of some state.
void update_tensor(Case& candidate, ValueId id, const std::function<HostTensor(const HostTensor&)>& update);

/// The inputs and state that are tensors.
std::vector<ValueId> given_tensors(const Graph& graph);

/// For `input`, whose declaration says which layouts it may have. Throws InvalidProgram if a size would grow.
HostTensor cropped(HostTensor tensor, const Shape& shape, const Graph& graph, ValueId input, Keep keep);

/// A contiguous copy.
HostTensor row_major(const HostTensor& tensor);

/// A copy in `dtype` with the same layout, whose elements come from their row-major positions and their old values.
HostTensor refilled(const HostTensor& tensor, DType dtype, const std::function<Number(int64_t, Number)>& fill);

}  // namespace shapefuzz::minimizer
