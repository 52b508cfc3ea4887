#include "fuzz/generator.h"

#include "fuzz/growth.h"

namespace shapefuzz::fuzz {
namespace {

constexpr int max_drafts = 200;

std::optional<Case> complete(Draft&& draft) {
  draft.set_room(draft.settings().ops);
  return grow(draft) ? draft.finish() : std::nullopt;
}

}  // namespace

Case generate(const GeneratorSettings& settings, uint64_t seed, uint64_t index) {
  Random random(seed, index);
  for (int drafts = 0; drafts < max_drafts; ++drafts)
    if (std::optional<Case> test =
            settings.from ? complete(Draft(settings, random, *settings.from)) : complete(Draft(settings, random)))
      return std::move(*test);
  fail<UsageError>("no graph of {} ops with a symbolic input can be built from these ops and dtypes", settings.ops);
}

}  // namespace shapefuzz::fuzz
