#include "driver/learning.h"
#include "driver/schedule.h"
#include "fuzz/random.h"
#include "targets/screen.h"
#include "tests/unit/support.h"

namespace shapefuzz::driver {
namespace {

using targets::Verdict;

TEST_CASE("no case starts before the rounds ahead of it are finished, however jobs interleave or stop") {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    fuzz::Random random(seed, 0);
    const uint64_t limit = random.between(0, 300);
    corpus::Progress progress;
    std::optional<Schedule> schedule(std::in_place, progress, 8, limit);
    std::vector<uint64_t> running;
    std::set<uint64_t> finished;
    while (finished.size() < limit) {
      const Schedule::Round round = schedule->round();
      const std::vector<uint64_t> claimed = schedule->claim(random.between(1, 5));
      for (const uint64_t index : claimed) {
        REQUIRE(index - round.first < round.size);
        REQUIRE(std::distance(finished.begin(), finished.lower_bound(round.first)) == round.first);
        running.push_back(index);
      }
      REQUIRE_FALSE(running.empty());
      random.shuffle(running);
      for (; !running.empty() && random.chance(0.7); running.pop_back()) {
        REQUIRE(finished.insert(running.back()).second);
        schedule->finish(running.back());
      }
      if (random.chance(0.05)) {  // As after --resume.
        running.clear();
        schedule.emplace(progress, 8, limit);
      }
    }
    CHECK(schedule->is_exhausted());
  }
}

TEST_CASE("a trigger is avoided only if the cases that have it do fail") {
  const Case sine = parse("input x: f32[2]\ny = sin(x)\nreturn y\ncall\nx = 1\n");
  const Case cosine = parse("input x: f32[2]\ny = cos(x)\nreturn y\ncall\nx = 1\n");
  corpus::Lessons lessons{
      .watches = {{"sure", {fuzz::trigger_of(sine), "wrong"}}, {"rare", {fuzz::trigger_of(cosine), "wrong"}}}};
  CHECK(worth_avoiding(lessons).empty());
  for (int i = 0; i < 20; ++i) {
    learn(lessons, sine, {.verdict = Verdict::wrong});
    learn(lessons, cosine, {.verdict = i < 2 ? Verdict::wrong : Verdict::pass});
  }
  const std::vector<fuzz::Trigger> avoided = worth_avoiding(lessons);
  REQUIRE(avoided.size() == 1);
  CHECK(fuzz::pulls(sine, avoided[0]));
}

/// Its batch worker answers the Nth request that any of its processes gets with the Nth of `answers`.
class Scripted final : public targets::Target {
 public:
  explicit Scripted(const std::vector<std::string>& answers) : Target({}) {
    for (size_t i = 0; i < answers.size(); ++i) write_file(scratch() / fmt::format("answer{}", i), answers[i]);
  }

  std::optional<targets::Command> worker() const override { return std::nullopt; }
  std::optional<targets::Command> batch_worker() const override {
    return targets::shell_command("cd " + targets::shell_quote(scratch().string()) + R"(; echo '{"protocol": 1}'
        turn() { echo '{"status": "turn", "case": '$1'}'; }
        pass() { turn $1; echo '{"status": "ok"}'; }
        while read -r request; do set -- answer*; mv $1 now; . ./now; echo '{"status": "ok"}'; done)");
  }
  bool takes_option(std::string_view /*key*/) const override { return true; }
  bool has_baseline() const override { return false; }
  std::optional<torch::Source> source(const Case& test) const override { return torch::spell_file(test); }

 private:
  targets::Seconds base_timeout() const override { return targets::Seconds(60); }
};

std::vector<std::optional<Verdict>> screen_verdicts(targets::Screen& screen, size_t count) {
  std::vector<std::optional<Verdict>> verdicts;
  for (const auto& outcome : screen.run(std::vector(count, parse("return\ncall\n"))))
    verdicts.push_back(outcome ? std::optional(outcome->verdict) : std::nullopt);
  return verdicts;
}

TEST_CASE("a batch whose worker dies goes on in halves, without the case that was running") {
  const Scripted target({"turn 0; pass 1; turn 2; kill -SEGV $$", "pass 1; pass 0",
                         R"(pass 0; turn 1; echo '{"status": "unsupported"}')"});
  targets::Screen screen(target, {});
  using enum Verdict;
  CHECK(screen_verdicts(screen, 6) == std::vector<std::optional<Verdict>>{pass, pass, crash, pass, pass, unsupported});
  CHECK(screen.is_available());
}

TEST_CASE("a release that cannot be batched leaves its cases to plain runs") {
  const Scripted target({R"(echo '{"status": "unsupported"}')"});
  targets::Screen screen(target, {});
  CHECK(screen_verdicts(screen, 4) == std::vector<std::optional<Verdict>>(4));
  CHECK_FALSE(screen.is_available());
}

}  // namespace
}  // namespace shapefuzz::driver
