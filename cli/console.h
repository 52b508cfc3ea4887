// What goes to the terminal.
#pragma once

#include <chrono>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "reference/compare.h"

namespace shapefuzz::cli {

/// A line on standard error that is redrawn in place on a terminal, and printed once a minute into a log.
class StatusLine {
 public:
  StatusLine();
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  void show(std::string_view text);
  /// A line that stays.
  void note(std::string_view text);
  void clear();

 private:
  bool is_terminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point last_logged_ = std::chrono::steady_clock::now();
};

/// One line on standard output.
void print_json(const nlohmann::ordered_json& document);
void print_line(std::string_view text);

/// `3 ops`, `1 op`.
std::string counted(int64_t count, std::string_view noun);
/// The share of elements that were judged tightly, in words.
std::string judged_share(const reference::Coverage& coverage);

}  // namespace shapefuzz::cli
