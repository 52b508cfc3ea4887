#include "driver/script_capture.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "driver/cases.h"
#include "ir/error.h"
#include "targets/scripts.h"

namespace shapefuzz::driver {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::string_view region_file = "case.py";
constexpr std::string_view backend_file = "backend.py";

/// Unlike a worker, the script has the terminal, and no limits.
pid_t start_script(const CaptureSettings& settings, const fs::path& startup, const fs::path& regions) {
  const char* path = std::getenv("PYTHONPATH");  // NOLINT(concurrency-mt-unsafe): nothing sets a variable
  std::vector<std::string> words{"env", "SHAPEFUZZ_REGIONS=" + regions.string(),
                                 fmt::format("PYTHONPATH={}{}{}", startup.string(), path ? ":" : "", path ? path : "")};
  words.insert(words.end(), settings.command.begin(), settings.command.end());
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  if (settings.keep_output_clear) posix_spawn_file_actions_adddup2(&streams, STDERR_FILENO, STDOUT_FILENO);
  posix_spawnattr_t no_blocked_signals;
  posix_spawnattr_init(&no_blocked_signals);
  posix_spawnattr_setflags(&no_blocked_signals, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, "env", &streams, &no_blocked_signals, arguments.data(), environ);
  posix_spawnattr_destroy(&no_blocked_signals);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) fail<Untestable>("cannot start the script: {}", std::generic_category().message(error));
  return pid;
}

/// Ctrl-C reaches the script too, which gets a while to end by itself.
targets::ExitStatus await_script(pid_t pid, const std::stop_token& stop) {
  constexpr auto pause = 50ms;
  int status = 0;
  for (auto patience = 10'000ms; waitpid(pid, &status, WNOHANG) == 0; std::this_thread::sleep_for(pause))
    if (stop.stop_requested() && (patience -= pause) == 0ms) kill(pid, SIGTERM);
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

/// As targets/workers/torch_source/watch.py leaves it.
struct SavedRegion {
  fs::path folder;
  nlohmann::json status;

  targets::TargetSpec target(const CaptureSettings& settings, const fs::path& place) const {
    targets::TargetSpec spec = settings.target;
    spec.name = status.at("target");
    if (spec.name.empty()) spec.name = fmt::format("torch:{}:backend", (place / backend_file).string());
    // The script's own command may be a wrapper that sets the interpreter up.
    const fs::path program = settings.command.front();
    if (spec.python.empty() && program.filename().string().starts_with("python"))
      spec.python = program.has_parent_path() ? fs::absolute(program) : program;
    if (spec.python.empty()) spec.python = status.at("python");
    return spec;
  }
};

std::vector<SavedRegion> saved_regions(const fs::path& root, const std::function<void(std::string_view)>& note) {
  std::vector<SavedRegion> regions;
  for (const fs::path& folder : fs::directory_iterator(root)) {
    if (!fs::exists(folder / "region.json")) continue;
    const SavedRegion region{folder, nlohmann::json::parse(read_file(folder / "region.json"))};
    if (const std::string error = region.status.at("error"); !error.empty())
      note(fmt::format("Not every call of {} could be saved: {}", region.status.at("name").get<std::string>(), error));
    if (fs::exists(folder / region_file)) regions.push_back(region);
  }
  std::ranges::sort(regions, std::greater(), [](const SavedRegion& x) { return x.status.at("called").get<double>(); });
  return regions;
}

/// The place of the first region that fails, or else of the first of all.
std::pair<size_t, targets::Outcome> first_failing(const std::vector<SavedRegion>& regions,
                                                  const CaptureSettings& settings, const std::stop_token& stop,
                                                  const std::function<void(std::string_view)>& note) {
  targets::Outcome first{.verdict = targets::Verdict::inconclusive, .message = "interrupted before it was replayed"};
  std::optional<FileChecker> checker;
  try {
    for (size_t i = 0; i < regions.size() && !stop.stop_requested(); ++i) {
      const targets::TargetSpec spec = regions[i].target(settings, regions[i].folder);
      note(fmt::format("Replaying {}, region {} of {}", regions[i].status.at("name").get<std::string>(), i + 1,
                       regions.size()));
      if (!checker || checker->graphs().target().spec().name != spec.name) checker.emplace(spec, stop);
      const targets::Outcome outcome = checker->check(regions[i].folder / region_file);
      if (outcome.failed()) return {i, outcome};
      if (i == 0) first = outcome;
    }
  } catch (const targets::Interrupted&) {  // NOLINT(bugprone-empty-catch): the last region is saved all the same
  } catch (const std::runtime_error& error) {
    first.message = error.what();
  }
  return {0, first};
}

}  // namespace

CapturedRegion capture_script(const CaptureSettings& settings, const std::stop_token& stop,
                              const std::function<void(std::string_view)>& note) {
  for (const std::string& word : settings.command)
    for (const std::string_view file : {region_file, backend_file})
      if (std::error_code missing; fs::equivalent(word, settings.folder / file, missing))
        fail<UsageError>("the result would overwrite {}; choose another --out", word);
  fs::create_directories(settings.folder);

  const ScratchDir scratch;
  const fs::path root = scratch.path() / "regions";
  fs::create_directory(root);
  const fs::path startup = targets::worker_script("torch_source/startup/sitecustomize.py", scratch.path());
  const targets::ExitStatus script = await_script(start_script(settings, startup.parent_path(), root), stop);
  const std::vector<SavedRegion> regions = saved_regions(root, note);
  if (regions.empty())
    fail<Untestable>("the script ended with {}, and no call of anything that it gave to torch.compile was saved",
                     script.str());

  const auto [place, outcome] = first_failing(regions, settings, stop, note);
  const SavedRegion& region = regions[place];
  fs::remove(region.folder / "region.json");
  fs::copy(region.folder, settings.folder, fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  return {.file = settings.folder / region_file,
          .name = region.status.at("name"),
          .target = region.target(settings, fs::absolute(settings.folder)),
          .outcome = outcome,
          .script = script};
}

}  // namespace shapefuzz::driver
