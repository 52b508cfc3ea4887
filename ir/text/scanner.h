// The tokens of `.sf` text. Line ends are significant, except inside brackets and parentheses.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/host_tensor.h"

namespace shapefuzz {

/// Copy it to look ahead. Every `expect` throws InvalidProgram, naming what it found instead.
class Scanner {
 public:
  explicit Scanner(std::string_view text);

  /// Of the next token.
  int line();
  bool at_end();
  bool at_line_end();
  /// Expects the end of a line, and skips any blank lines after it.
  void end_line();

  /// Punctuation, or a whole word.
  bool next_is(std::string_view token);
  bool accept(std::string_view token);
  void expect(std::string_view token);

  /// Letters, digits and underscores, with dots between them.
  std::string_view peek_name();
  std::string_view expect_name(std::string_view what);
  std::optional<Number> accept_number();
  int64_t expect_integer();
  std::optional<std::string> accept_string();
  /// Anything up to the next space or comment.
  std::string_view expect_bare_word(std::string_view what);

  /// Calls `item` for each comma-separated item up to `close`. The opening bracket has been read.
  template <class Item>
  void items_until(std::string_view close, Item item) {
    const Nesting nesting(*this);
    ++open_brackets_;
    while (!next_is(close)) {
      item();
      if (!accept(",") && !next_is(close)) unexpected("`,` or `" + std::string(close) + "`");
    }
    --open_brackets_;
    expect(close);
  }

  [[noreturn]] void unexpected(std::string_view wanted);

  /// Holds one level of recursion against the limit.
  class Nesting {
   public:
    explicit Nesting(Scanner& scanner);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --*depth_; }

   private:
    int* depth_;
  };

 private:
  void skip_space(bool newlines);
  void skip_space() { skip_space(open_brackets_ > 0); }
  std::string_view take(size_t length);

  std::string_view rest_;
  int line_ = 1;
  int open_brackets_ = 0;
  int depth_ = 0;
};

}  // namespace shapefuzz
