// The configurations of PyTorch that campaigns vary, and what each asks of a case.
#pragma once

#include "targets/target.h"

namespace shapefuzz::targets {

using OptionChoices = decltype(Appetite::options);

/// Those of torch.compile with any back end, and with `inductor` those of Inductor too.
OptionChoices compile_choices(bool inductor);

/// Drops the drawn options that do not go with the case or with each other, and the calls and outputs that `export`
/// cannot have. `pinned` are the user's options, which stay.
Case tailor_options(Case test, const Options& pinned, bool inductor);

/// Whether Inductor builds the whole graph as C++, not only its kernels.
bool builds_wrapper(const Case& test);

/// Why AOTInductor promises nothing for the case, or empty.
std::string_view export_obstacle(const Case& test);

}  // namespace shapefuzz::targets
