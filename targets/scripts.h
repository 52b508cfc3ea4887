// The Python of targets/workers, which is embedded in the program.
#pragma once

#include <filesystem>

namespace shapefuzz::targets {

/// The path of the script `name` in `folder`, where it and the modules that it imports are written on first use.
std::filesystem::path worker_script(std::string_view name, const std::filesystem::path& folder);

}  // namespace shapefuzz::targets
