// `shapefuzz fuzz`.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/console.h"
#include "cli/findings.h"
#include "cli/values.h"
#include "driver/jobs.h"
#include "ir/error.h"
#include "ir/version.h"

namespace shapefuzz::cli {
namespace {

using corpus::Finding;
using nlohmann::ordered_json;
using targets::Verdict;

using Words = std::vector<std::string>;

void add_flag(Words& words, std::string_view flag, const std::string& value) {
  if (!value.empty()) words.insert(words.end(), {std::string(flag), value});
}

corpus::Checkpoint starting_point(const FuzzFlags& flags, const driver::CampaignSettings& settings) {
  corpus::Checkpoint checkpoint{std::string(version), reports::target_flags(settings.target), {}, {}};
  add_flag(checkpoint.arguments, "--seed", std::to_string(settings.seed));
  add_flag(checkpoint.arguments, "--ops", std::to_string(flags.generator.ops));
  add_flag(checkpoint.arguments, "--only", flags.generator.only);
  add_flag(checkpoint.arguments, "--dtypes", flags.generator.dtypes);
  if (settings.generator.from)
    add_flag(checkpoint.arguments, "--from", std::filesystem::absolute(flags.generator.from));
  add_flag(checkpoint.budget, "--time", flags.time);
  add_flag(checkpoint.budget, "--cpu-time", flags.cpu_time);
  add_flag(checkpoint.budget, "--cases", flags.cases);
  if (flags.calls) add_flag(checkpoint.arguments, "--calls", std::to_string(*flags.calls));
  if (flags.one_compile) checkpoint.arguments.emplace_back("--one-compile");
  if (flags.count_only) checkpoint.arguments.emplace_back("--count-only");
  if (!flags.resume) return checkpoint;

  corpus::Checkpoint stored = corpus::load_checkpoint(flags.corpus);
  if (stored.version != checkpoint.version)
    fail<UsageError>("the campaign in {} was started by shapefuzz {}, whose seeds give other cases", flags.corpus,
                     stored.version);
  if (stored.arguments != checkpoint.arguments)
    fail<UsageError>("the campaign in {} was started with other flags: {}", flags.corpus,
                     reports::shell_words(stored.arguments));
  checkpoint.progress = std::move(stored.progress);
  return checkpoint;
}

int64_t count_of(const corpus::Progress& progress, Verdict verdict) {
  return progress.verdicts.at(static_cast<size_t>(verdict));
}

std::string verdict_counts(const corpus::Progress& progress) {
  Words parts;
  for (const Verdict verdict : targets::all_verdicts)
    if (count_of(progress, verdict) > 0)
      parts.push_back(fmt::format("{} {}", count_of(progress, verdict), name_of(verdict)));
  return parts.empty() ? "none checked yet" : fmt::to_string(fmt::join(parts, ", "));
}

double rate(const corpus::Progress& progress) {
  return progress.cpu_seconds > 0 ? static_cast<double>(progress.cases) / progress.cpu_seconds : 0;
}

std::string status_text(const corpus::Progress& progress, int reducing) {
  const auto seconds = static_cast<int64_t>(progress.seconds);
  return fmt::format("{}:{:02} | {} | {:.1f}/CPU-s | {}{} | {}", seconds / 60, seconds % 60,
                     counted(progress.cases, "case"), rate(progress), counted(std::ssize(progress.findings), "finding"),
                     reducing > 0 ? fmt::format(", reducing {}", reducing) : "", verdict_counts(progress));
}

double checking_seconds(const corpus::Progress& progress) {
  const corpus::Effort& effort = progress.effort;
  return progress.cpu_seconds - effort.reducing - effort.explaining - effort.confirming;
}

void print_summary(const driver::CampaignResult& result) {
  const corpus::Progress& progress = result.progress;
  print_line(fmt::format("{} and {} in {:.1f} s, {:.1f} cases per CPU-second", counted(progress.cases, "case"),
                         counted(progress.calls, "call"), progress.seconds, rate(progress)));
  print_line(fmt::format("{}; {}", verdict_counts(progress), judged_share(progress.coverage)));
  print_line(fmt::format("{:.1f} CPU-seconds: {:.1f} checking, {:.1f} reducing, {:.1f} explaining, {:.1f} confirming",
                         progress.cpu_seconds, checking_seconds(progress), progress.effort.reducing,
                         progress.effort.explaining, progress.effort.confirming));
  if (const corpus::Screening& batched = progress.screening; batched.cases > 0)
    print_line(fmt::format(
        "{} ran in batches; run again plainly, {} of {} sampled passes failed and {} of the failures passed",
        counted(batched.cases, "case"), batched.hidden, batched.audited, batched.unrepeated));
  print_line(result.findings.empty() ? "no findings" : counted(std::ssize(result.findings), "finding") + ":");
  for (const driver::FiledFinding& filed : result.findings)
    print_line(fmt::format("{}\n  first after {:.0f} CPU-seconds", finding_text(filed),
                           progress.findings.at(filed.finding.id)));
}

ordered_json summary_json(const driver::CampaignResult& result, uint64_t seed) {
  const corpus::Progress& progress = result.progress;
  const reference::Coverage& coverage = progress.coverage;
  const corpus::Screening& batched = progress.screening;
  ordered_json summary{
      {"cases", progress.cases},
      {"calls", progress.calls},
      {"verdicts", ordered_json::object()},
      {"findings", ordered_json::array()},
      {"unconfirmed", ordered_json::array()},
      {"seed", seed},
      {"seconds", progress.seconds},
      {"cpu_seconds", progress.cpu_seconds},
      {"cpu_seconds_by_activity",
       {{"checking", checking_seconds(progress)},
        {"reducing", progress.effort.reducing},
        {"explaining", progress.effort.explaining},
        {"confirming", progress.effort.confirming}}},
      {"batched",
       {{"cases", batched.cases},
        {"audited", batched.audited},
        {"hidden", batched.hidden},
        {"unrepeated", batched.unrepeated}}},
      {"elements", {{"total", coverage.elements}, {"bounded", coverage.bounded}, {"tight", coverage.tight}}}};
  for (const Verdict verdict : targets::all_verdicts)
    summary["verdicts"][std::string(name_of(verdict))] = count_of(progress, verdict);
  for (const driver::FiledFinding& filed : result.findings) {
    ordered_json entry = finding_json(filed);
    entry["first_cpu_seconds"] = progress.findings.at(filed.finding.id);
    summary[filed.finding.status == Finding::Status::unconfirmed ? "unconfirmed" : "findings"].push_back(entry);
  }
  return summary;
}

}  // namespace

int fuzz(const FuzzFlags& flags, const Context& context) {
  constexpr targets::Seconds default_time(60);
  driver::CampaignSettings settings{
      .target = target_spec(flags.target),
      .generator = generator_settings(flags.generator, flags.target.python),
      .calls = flags.calls,
      .one_compile = flags.one_compile,
      .seed = seed_of(flags.generator),
      .jobs = flags.jobs > 0 ? flags.jobs : driver::default_jobs(),
      .batch = flags.batch,
      .count_only = flags.count_only,
      .budget = {parse_duration("--time", flags.time), parse_duration("--cpu-time", flags.cpu_time), std::nullopt},
      .corpus = flags.corpus};
  driver::Budget& budget = settings.budget;
  if (!flags.cases.empty()) budget.cases = parse_count("--cases", flags.cases);
  if (!budget.time && !budget.cpu_time && !budget.cases) budget.time = default_time;

  StatusLine status;
  corpus::Checkpoint checkpoint = starting_point(flags, settings);
  status.note(fmt::format("{} {} with seed {} and {}", flags.resume ? "Resuming" : "Fuzzing", settings.target.name,
                          settings.seed, counted(settings.jobs, "job")));
  const driver::CampaignListener listener{
      .on_tick = [&](const corpus::Progress& progress, int reducing) { status.show(status_text(progress, reducing)); },
      .on_finding = [&](const driver::FiledFinding& filed) { status.note(finding_text(filed)); }};
  const driver::CampaignResult result =
      driver::run_campaign(settings, std::move(checkpoint), listener, context.interrupt);
  status.clear();
  if (context.interrupt.stop_requested())
    status.note("Interrupted. To go on: " +
                reports::shell_words({"shapefuzz", "fuzz", "--resume", "--corpus", flags.corpus}));

  if (context.json)
    print_json(summary_json(result, settings.seed));
  else
    print_summary(result);
  const auto came_up = [&](Verdict verdict) { return is_failure(verdict) && count_of(result.progress, verdict) > 0; };
  if (!result.findings.empty() || std::ranges::any_of(targets::all_verdicts, came_up)) return exit_status::failure;
  return count_of(result.progress, Verdict::pass) > 0 || budget.cases == 0 ? exit_status::success
                                                                           : exit_status::untestable;
}

}  // namespace shapefuzz::cli
