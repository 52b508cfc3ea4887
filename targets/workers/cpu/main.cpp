// The worker of the `cpu` target.
#include <fmt/format.h>

#include "compiler/cpu/executable.h"
#include "ir/files.h"
#include "ir/version.h"
#include "targets/serve.h"

int main() {
  using namespace shapefuzz;
  targets::serve("shapefuzz " + std::string(version), [](const Graph& graph, Options options, bool baseline) {
    if (baseline) {
      options["skip"] = "all";
      options["llvm_level"] = "0";
    }
    compiler::cpu::Settings settings = compiler::cpu::Settings::from(options);
    if (const std::filesystem::path folder = options["probe"]; !folder.empty() && !baseline) {
      write_file(folder / "steps", fmt::format("pass {}\n", fmt::join(compiler::pass_names(), "\npass ")));
      settings.pipeline.dump = [=](auto /*pass*/, const auto& text) { write_file(folder / "loops.txt", text); };
    }
    return compiler::cpu::Executable(graph, settings);
  });
}
