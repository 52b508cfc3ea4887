#include "cli/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <nlohmann/json.hpp>

namespace shapefuzz::cli {

StatusLine::StatusLine() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

void StatusLine::show(std::string_view text) {
  if (is_terminal_) {
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    std::cerr << fmt::format(
        "\r{}\x1b[K", size.ws_col > 0 ? text.substr(0, size.ws_col - 1) : text);  // A wrapped line cannot be redrawn.
    shown_ = true;
  } else if (const auto now = std::chrono::steady_clock::now(); now - last_logged_ >= std::chrono::minutes(1)) {
    last_logged_ = now;
    note(text);
  }
}

void StatusLine::note(std::string_view text) {
  clear();
  std::cerr << fmt::format("{}\n", text);
}

void StatusLine::clear() {
  if (std::exchange(shown_, false)) std::cerr << "\r\x1b[K";
}

void print_line(std::string_view text) { std::cout << text << '\n' << std::flush; }

void print_json(const nlohmann::ordered_json& document) {
  print_line(document.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace));
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string judged_share(const reference::Coverage& coverage) {
  if (coverage.elements == 0) return "no elements to judge";
  // Rounded down, so that 100% means all.
  const int64_t tenths = coverage.tight * 1000 / coverage.elements;
  return fmt::format("{}.{}% of {} judged tightly", tenths / 10, tenths % 10, counted(coverage.elements, "element"));
}

}  // namespace shapefuzz::cli
