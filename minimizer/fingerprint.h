#pragma once

#include "ir/case.h"

namespace shapefuzz::minimizer {

using Fingerprint = uint64_t;

/// Tells cases apart by their contents, alike in every run of one build. It reads a large storage only once.
class Fingerprinter {
 public:
  Fingerprint operator()(const Case& test);

 private:
  Fingerprint of_elements(const HostTensor& tensor);

  /// Candidates share storages, and no edit changes one.
  std::map<std::weak_ptr<Bytes>, Fingerprint, std::owner_less<>> large_;
};

}  // namespace shapefuzz::minimizer
