// Standalone repros. Each exits 1 (or dies as the bug does) while the bug is there, 0 once it is fixed, else 125.
#pragma once

#include "targets/outcome.h"
#include "targets/target.h"

namespace shapefuzz::reports {

struct Repro {
  std::string file_name;
  std::string text;
  torch::Stored stored{};  ///< What it loads from files beside it.
};

enum class Style : uint8_t {
  plain,  ///< As one would write it by hand, without what seldom matters.
  exact,  ///< All that the worker does.
};

/// For PyTorch or ONNX Runtime, which is all that it needs: the model that the worker ran, its calls, and then the
/// check that failed. `test` must be configured for `target`.
Repro python_repro(const Case& test, const targets::Outcome& outcome, const targets::Target& target, Style style);

/// The same as a file for that project's test suite.
std::string unit_test(const Case& test, const targets::Outcome& outcome, const targets::Target& target, Style style);

/// For the `source` of a Python case, which it compiles with the Python expression `backend` and compares with eager.
Repro python_case_repro(std::string_view source, const targets::Outcome& outcome, std::string_view backend);

/// Python that gives a repro its exit status. It comes first, so that even a missing compiler gives 125.
std::string error_handler(const targets::Outcome& outcome);
/// Python that ends a repro which hangs.
std::string watchdog(const targets::Outcome& outcome);

/// Runs `shapefuzz check` on `case_files`, which lie beside the script, in one worker.
Repro check_repro(const std::vector<std::string>& case_files, const targets::Target& target);

/// Runs a `--test` command on `case_file`, which lies beside the script, from the current folder.
Repro command_repro(const std::string& case_file, const std::string& command);

/// Runs a libFuzzer program on `file`, which lies beside the script.
Repro libfuzzer_repro(const std::vector<std::string>& command, const std::string& file);

/// The flags that select and configure `target` on the command line.
std::vector<std::string> target_flags(const targets::TargetSpec& spec);
std::string shell_words(const std::vector<std::string>& words);
/// `command` with `word` for each `{}`, also where the user has put quotes around it.
std::string with_file(std::string_view command, std::string_view word);

}  // namespace shapefuzz::reports
