// `shapefuzz capture`.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/console.h"
#include "cli/values.h"
#include "driver/script_capture.h"

namespace shapefuzz::cli {

int capture(const CaptureFlags& flags, const Context& context) {
  StatusLine status;
  const driver::CapturedRegion region =
      driver::capture_script({flags.command, flags.out, target_spec(flags.target), context.json}, context.interrupt,
                             [&](std::string_view text) { status.note(text); });
  const targets::Outcome& outcome = region.outcome;
  const bool script_failed = region.script.code != 0 || region.script.signal != 0;
  if (script_failed && !outcome.failed())
    status.note(fmt::format("The script ended with {}, but no compiled region fails on its own.", region.script.str()));
  if (!script_failed && outcome.verdict == targets::Verdict::crash)
    status.note("The script ended well, so either it caught this error or only the replay has it.");

  if (context.json) {
    print_json({{"case", std::filesystem::absolute(region.file)},
                {"region", region.name},
                {"verdict", name_of(outcome.verdict)},
                {"message", outcome.message},
                {"target", region.target.name},
                {"python", region.target.python},
                {"script", region.script.str()}});
  } else {
    print_line(fmt::format("Saved {} as {}\n{}{}{}", region.name, region.file.string(), name_of(outcome.verdict),
                           outcome.message.empty() ? "" : ": ", outcome.message));
    if (outcome.failed())
      print_line(fmt::format("To shrink it:\n  shapefuzz reduce {} {} --out reduced",
                             targets::shell_quote(region.file.string()),
                             reports::shell_words(reports::target_flags(region.target))));
  }
  if (outcome.failed()) return exit_status::failure;
  return outcome.verdict == targets::Verdict::pass && !script_failed ? exit_status::success : exit_status::untestable;
}

}  // namespace shapefuzz::cli
