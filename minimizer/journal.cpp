#include "minimizer/journal.h"

#include <cstdio>

#include "ir/error.h"
#include "ir/files.h"
#include "ir/text/text.h"

namespace shapefuzz::minimizer {
namespace {

namespace fs = std::filesystem;

/// The subject, and then the candidates that passed.
constexpr std::string_view passes_file = "passed.txt";

/// 0 for a file that is not one of the journal's cases.
int version_of(const fs::path& file) {
  int version = 0;
  std::sscanf(file.filename().c_str(), "best-%d.", &version);
  return version;
}

}  // namespace

Journal::Journal(fs::path folder, Fingerprint subject) : folder_(std::move(folder)), subject_(subject) {
  Fingerprint earlier = 0;
  std::ifstream(folder_ / passes_file) >> earlier;
  if (earlier != subject) {
    fs::create_directories(folder_);
    remove_cases(0);
    forget_passes();
    return;
  }
  for (const fs::path& file : fs::directory_iterator(folder_))
    if (file.extension() == ".sf") version_ = std::max(version_, version_of(file));
  passes_.open(folder_ / passes_file, std::ios::app);
}

fs::path Journal::best_file(int version) const { return folder_ / fmt::format("best-{}.sf", version); }

void Journal::remove_cases(int spared) {
  for (const fs::path& file : fs::directory_iterator(folder_))
    if (const int version = version_of(file); version != 0 && version != spared) fs::remove(file);
}

std::optional<Case> Journal::best() const {
  try {
    return version_ == 0 ? std::nullopt : std::optional(load_case(best_file(version_)));
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::set<Fingerprint> Journal::passed() const {
  std::ifstream file(folder_ / passes_file);
  std::set<Fingerprint> all(std::istream_iterator<Fingerprint>(file), {});
  all.erase(subject_);
  return all;
}

void Journal::note_best(const Case& best) {
  save_case(best, best_file(++version_));
  remove_cases(version_);
}

void Journal::note_pass(Fingerprint candidate) { passes_ << '\n' << candidate << std::flush; }

void Journal::forget_passes() {
  write_file(folder_ / passes_file, std::to_string(subject_));
  passes_ = std::ofstream(folder_ / passes_file, std::ios::app);
}

void Journal::discard() {
  remove_cases(0);
  fs::remove(folder_ / passes_file);
  if (fs::is_empty(folder_)) fs::remove(folder_);
}

}  // namespace shapefuzz::minimizer
