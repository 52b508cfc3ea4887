#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace shapefuzz {

/// Throws UsageError if the file cannot be read or is longer than `max_bytes`.
std::string read_file(const std::filesystem::path& path, uintmax_t max_bytes = UINTMAX_MAX);

/// Creates missing folders. A reader, or a run that is killed, sees the old contents or the new, never a part.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// A folder under the system's temporary one, removed with its contents on destruction.
class ScratchDir {
 public:
  ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace shapefuzz
