#include "ir/files.h"

#include <unistd.h>

#include <fstream>

#include "ir/error.h"

namespace shapefuzz {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

std::string read_file(const std::filesystem::path& path, uintmax_t max_bytes) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) fail<UsageError>("{}: {}", path.string(), error.message());
  if (size > max_bytes) fail<UsageError>("{}: {} bytes is past the limit of {}", path.string(), size, max_bytes);
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(contents.data(), std::ssize(contents)))
    fail<UsageError>("{}: {}", path.string(), last_error());
  return contents;
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
  const std::string partial = fmt::format("{}.{}.partial", path.string(), gettid());
  std::ofstream file(partial, std::ios::binary);
  file << contents;
  file.close();
  if (!file) {
    const std::string cause = last_error();
    unlink(partial.c_str());
    fail<Untestable>("cannot write {}: {}", path.string(), cause);
  }
  std::filesystem::rename(partial, path);
}

ScratchDir::ScratchDir() {
  std::string pattern = std::filesystem::absolute(std::filesystem::temp_directory_path()) / "shapefuzz-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail<Untestable>("cannot create {}: {}", pattern, last_error());
  path_ = pattern;
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace shapefuzz
