// The search for the nodes that a failure needs.
#pragma once

#include "minimizer/cut.h"
#include "minimizer/search.h"

namespace shapefuzz::minimizer {

/// Tries the nodes that an error names, with more and more of their neighbors. Those queries are small however large
/// the graph is. If one fails, this does all of `isolate_nodes` and returns true.
bool isolate_accused(Search& search);

/// Leaves the top-level nodes that the failure needs.
void isolate_nodes(Search& search);

/// Tries each node once more, since other reductions may have ended the need for it.
void cut_single_nodes(Search& search);

}  // namespace shapefuzz::minimizer
