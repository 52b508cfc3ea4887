// The worker of the `cpu` target.
#include "compiler/cpu/executable.h"
#include "ir/version.h"
#include "targets/serve.h"

int main() {
  using namespace shapefuzz;
  targets::serve("shapefuzz " + std::string(version), [](const Graph& graph, Options options, bool baseline) {
    if (baseline) {
      options["skip"] = "all";
      options["llvm_level"] = "0";
    }
    return compiler::cpu::Executable(graph, compiler::cpu::Settings::from(options));
  });
}
