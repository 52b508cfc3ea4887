#include "ir/text/scanner.h"

#include <algorithm>
#include <charconv>

#include "ir/error.h"
#include "ir/limits.h"

namespace shapefuzz {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool continues_name(char c) { return starts_name(c) || is_digit(c); }
char at(std::string_view text, size_t index) { return index < text.size() ? text[index] : '\0'; }

constexpr std::string_view word_ends = " \t\r\n#";

}  // namespace

Scanner::Scanner(std::string_view text) : rest_(text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (rest_.starts_with(byte_order_mark)) take(byte_order_mark.size());
  skip_space(true);
}

Scanner::Nesting::Nesting(Scanner& scanner) : depth_(&scanner.depth_) {
  if (*depth_ == limits::nesting) invalid("nesting is past the limit of {}", limits::nesting);
  ++*depth_;
}

std::string_view Scanner::take(size_t length) {
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(taken.size());
  return taken;
}

void Scanner::skip_space(bool newlines) {
  while (!rest_.empty()) {
    const char c = rest_.front();
    if (c == '#') {
      take(rest_.find_first_of("\r\n"));
    } else if (c == ' ' || c == '\t') {
      take(1);
    } else if (newlines && (c == '\n' || c == '\r')) {
      take(rest_.starts_with("\r\n") ? 2 : 1);
      line_ += static_cast<int>(!rest_.empty());
    } else {
      return;
    }
  }
}

int Scanner::line() {
  skip_space();
  return line_;
}

bool Scanner::at_end() {
  skip_space();
  return rest_.empty();
}

bool Scanner::at_line_end() { return at_end() || rest_.front() == '\n' || rest_.front() == '\r'; }

void Scanner::end_line() {
  if (!at_line_end()) unexpected("the end of the line");
  skip_space(true);
}

bool Scanner::next_is(std::string_view token) {
  skip_space();
  return starts_name(token.front()) ? peek_name() == token : rest_.starts_with(token);
}

bool Scanner::accept(std::string_view token) {
  if (!next_is(token)) return false;
  take(token.size());
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) unexpected(fmt::format("`{}`", token));
}

std::string_view Scanner::peek_name() {
  skip_space();
  if (!starts_name(at(rest_, 0))) return {};
  size_t length = 1;
  while (continues_name(at(rest_, length)) || (at(rest_, length) == '.' && starts_name(at(rest_, length + 1))))
    ++length;
  return rest_.substr(0, length);
}

std::string_view Scanner::expect_name(std::string_view what) {
  if (peek_name().empty()) unexpected(what);
  return take(peek_name().size());
}

std::optional<Number> Scanner::accept_number() {
  if (accept("true") || accept("True")) return true;
  if (accept("false") || accept("False")) return false;
  const std::string_view text = rest_.substr(rest_.starts_with('+') ? 1 : 0);
  const char* end = text.data() + text.size();
  double real = 0;
  int64_t integer = 0;
  const auto as_real = std::from_chars(text.data(), end, real);
  const auto as_integer = std::from_chars(text.data(), end, integer);
  if (as_real.ec == std::errc::invalid_argument) return std::nullopt;

  const bool starts_range = std::string_view(as_integer.ptr, end).starts_with("..");
  const bool is_integer = as_integer.ptr == as_real.ptr || starts_range;
  const auto [last, error] = is_integer ? as_integer : as_real;
  if (last != end && continues_name(*last)) return std::nullopt;  // A name such as `info`.
  const std::string_view token = take(last - rest_.data());
  if (error != std::errc()) invalid("the number {:.40} is out of range", token);
  return is_integer ? Number(integer) : Number(real);
}

int64_t Scanner::expect_integer() {
  Scanner before = *this;
  const std::optional<Number> number = accept_number();
  if (!number || number->dtype() != DType::i64) before.unexpected("an integer");
  return number->integer();
}

std::optional<std::string> Scanner::accept_string() {
  if (!accept("\"")) return std::nullopt;
  std::string text;
  while (!rest_.starts_with('"')) {
    const bool escaped = rest_.starts_with('\\');
    take(static_cast<size_t>(escaped));
    if (rest_.empty() || rest_.front() == '\n') invalid("a string is not closed");
    const char c = take(1).front();
    text += escaped && c == 'n' ? '\n' : c;
  }
  take(1);
  return text;
}

std::string_view Scanner::expect_bare_word(std::string_view what) {
  if (at_line_end()) unexpected(what);
  return take(rest_.find_first_of(word_ends));
}

void Scanner::unexpected(std::string_view wanted) {
  if (at_line_end()) invalid("expected {}, found the end of the {}", wanted, at_end() ? "file" : "line");
  const auto first = static_cast<unsigned char>(rest_.front());
  if (first < ' ' || first > '~')
    invalid("expected {}, found byte 0x{:02x}; outside comments and strings a case is plain ASCII", wanted, first);
  const auto length = std::ranges::find_if(rest_, [](char c) { return c <= ' ' || c > '~'; }) - rest_.begin();
  invalid("expected {}, found `{:.24}`", wanted, rest_.substr(0, length));
}

}  // namespace shapefuzz
