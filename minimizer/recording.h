#pragma once

#include "minimizer/minimize.h"

namespace shapefuzz::minimizer {

/// A top-level node's position, and a value that it reads.
using Read = std::pair<size_t, ValueId>;

/// What some nodes found in their operands, in one run of each call.
class Recording {
 public:
  struct Entry {
    Datum datum;
    /// Equal for the entries of a call that lie in the same memory. For that of an input, it is the input's storage.
    std::shared_ptr<Bytes> memory{};
  };

  Recording() = default;
  /// Runs only as far as the last of `reads`. Throws InvalidProgram.
  Recording(const Case& test, const Baseline& baseline, const std::set<Read>& reads);

  bool has(const Read& read) const { return entries_.contains(read); }
  /// One for each call.
  const std::vector<Entry>& operator[](const Read& read) const { return entries_.at(read); }

 private:
  bool ask_baseline(const Case& test, const Baseline& baseline, const std::set<Read>& reads);
  void run_reference(const Case& test, const Baseline& baseline, const std::set<Read>& reads);

  std::map<Read, std::vector<Entry>> entries_;
};

}  // namespace shapefuzz::minimizer
