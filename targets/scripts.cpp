#include "targets/scripts.h"

#include <array>
#include <mutex>

#include "ir/files.h"

namespace shapefuzz::targets {
namespace {

struct Script {
  std::string_view name;
  std::string_view text;
};

constexpr std::array scripts{
#include "scripts.inc"
};

}  // namespace

std::filesystem::path worker_script(std::string_view name, const std::filesystem::path& folder) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!std::filesystem::exists(folder / name))
    for (const Script& script : scripts) write_file(folder / script.name, script.text);
  return folder / name;
}

}  // namespace shapefuzz::targets
