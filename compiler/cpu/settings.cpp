#include <charconv>
#include <sstream>

#include "compiler/cpu/executable.h"
#include "ir/error.h"

namespace shapefuzz::compiler::cpu {
namespace {

int integer_option(std::string_view key, std::string_view text, Range allowed) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !allowed.contains(value))
    fail<UsageError>("option {} takes an integer from {} to {}, not `{}`", key, allowed.lo, allowed.hi, text);
  return value;
}

Isa isa_option(std::string_view text) {
  if (text != "avx2" && text != "avx512") fail<UsageError>("option isa takes avx2 or avx512, not `{}`", text);
  const Isa isa = text == "avx2" ? Isa::avx2 : Isa::avx512;
  if (isa > host_isa()) fail<Unsupported>("this processor lacks {}", text);
  return isa;
}

}  // namespace

Settings Settings::from(const Options& options) {
  Settings settings;
  for (const auto& [key, value] : options) {
    if (key == "threads") settings.threads = integer_option(key, value, {1, 1024});
    if (key == "llvm_level") settings.llvm_level = integer_option(key, value, {0, 3});
    if (key == "rewrites") settings.pipeline.rewrite_limit = integer_option(key, value, {0, INT32_MAX});
    if (key == "isa") settings.isa = isa_option(value);
    if (key == "skip" && value == "all") {
      for (const std::string_view pass : pass_names()) settings.pipeline.skipped_passes.emplace(pass);
    } else if (key == "skip") {
      std::istringstream list(value);
      for (std::string pass; std::getline(list, pass, ',');) settings.pipeline.skipped_passes.insert(pass);
    }
  }
  return settings;
}

}  // namespace shapefuzz::compiler::cpu
