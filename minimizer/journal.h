#pragma once

#include <filesystem>
#include <fstream>
#include <set>

#include "minimizer/fingerprint.h"

namespace shapefuzz::minimizer {

/// The progress of a search, in files that are whole at whatever moment the process is killed.
class Journal {
 public:
  /// Takes over what an earlier search left in `folder` if it had the same `subject`, and otherwise removes it.
  Journal(std::filesystem::path folder, Fingerprint subject);

  /// Nothing if there is none, or it cannot be read.
  std::optional<Case> best() const;
  std::set<Fingerprint> passed() const;

  void note_best(const Case& best);
  void note_pass(Fingerprint candidate);
  void forget_passes();
  /// Removes its files, and the folder if they were all.
  void discard();

 private:
  std::filesystem::path best_file(int version) const;
  void remove_cases(int spared);

  std::filesystem::path folder_;
  Fingerprint subject_;
  int version_ = 0;  ///< Of the best case. A case with large tensors is two files, so each goes under a new name.
  std::ofstream passes_;
};

}  // namespace shapefuzz::minimizer
