#include "driver/first_failure.h"

#include "driver/shrink.h"
#include "ir/error.h"

namespace shapefuzz::driver {
namespace {

namespace fs = std::filesystem;
using targets::Outcome;
using targets::Verdict;

void require_failure(const fs::path& input, const Outcome& outcome, const targets::Target& target) {
  if (outcome.verdict == Verdict::invalid) invalid("{}: {}", input.string(), outcome.message);
  if (outcome.verdict == Verdict::pass)
    fail<CasePasses>("{} passes on {}, so there is nothing to reduce", input.string(), target.spec().name);
  if (!outcome.failed()) fail<Untestable>("{}: {}: {}", input.string(), name_of(outcome.verdict), outcome.message);
}

/// The first captured graph that fails as the user's code does.
Failure captured_failure(const fs::path& input, FileChecker& checker) {
  const targets::Target& target = checker.graphs().target();
  const Outcome original = checker.check(input);
  require_failure(input, original, target);
  const std::vector<targets::capture::Piece> pieces = checker.python().capture(input);
  std::string found;
  for (const targets::capture::Piece& piece : pieces) {
    const Outcome outcome = checker.graphs().check(piece.test);
    if (outcome.fails_like(original)) return {target.configured(piece.test), outcome, input, {}, piece.sources};
    found += fmt::format("\n  {}{}{}", name_of(outcome.verdict), outcome.message.empty() ? "" : ": ", outcome.message);
  }
  fail<Untestable>(
      "{} cannot be reduced, since its failure needs something that capture loses{}. The code gives\n  {}: {}\nbut "
      "what was captured gives{}",
      input.string(), pieces.size() > 1 ? ", and its calls do not fit in one graph" : "", name_of(original.verdict),
      original.message, found);
}

Failure loaded_failure(const fs::path& input, targets::Checker& checker) {
  const Case test = load(input);
  Failure failure{checker.target().configured(test), first_check(test, checker), input};
  require_failure(input, failure.outcome, checker.target());
  return failure;
}

}  // namespace

Failure first_failure(const fs::path& input, FileChecker& checker) {
  return targets::is_python_case(input) ? captured_failure(input, checker) : loaded_failure(input, checker.graphs());
}

}  // namespace shapefuzz::driver
