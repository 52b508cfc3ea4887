// `shapefuzz._native`: the driver, as the Python package calls it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "driver/cases.h"
#include "driver/jobs.h"
#include "ir/error.h"
#include "ir/version.h"

namespace shapefuzz {
namespace {

namespace nb = nanobind;

/// A compiler's messages need not be valid UTF-8.
nb::object text(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

/// Other Python threads go on meanwhile, and Ctrl-C ends the workers and raises KeyboardInterrupt.
targets::Outcome check_interruptibly(const std::filesystem::path& file, const targets::TargetSpec& spec) {
  const nb::gil_scoped_release released;
  targets::Outcome outcome;
  std::stop_source stop;
  const auto poll_signals = [] {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  driver::run_jobs(1, stop, [&] { outcome = driver::FileChecker(spec, stop.get_token()).check(file); }, poll_signals);
  return outcome;
}

nb::dict check(const std::filesystem::path& file, const std::string& target, const std::string& python,
               const Options& options, std::optional<double> timeout, const std::filesystem::path& programs) {
  targets::TargetSpec spec{.name = target, .python = python, .options = options, .programs = programs};
  if (timeout) spec.timeout = targets::Seconds(*timeout);
  targets::Outcome outcome;
  try {
    outcome = check_interruptibly(file, spec);
  } catch (const UsageError& error) {
    throw nb::value_error(error.what());
  }
  nb::dict result;
  result["verdict"] = name_of(outcome.verdict);
  result["message"] = text(outcome.message);
  result["detail"] = text(outcome.detail);
  result["signature"] = text(outcome.signature);
  result["baseline_fails"] = outcome.baseline_fails;
  result["judged_by"] = name_of(outcome.method);
  result["calls"] = outcome.calls_judged;
  result["elements"] = outcome.coverage.elements;
  result["tight_elements"] = outcome.coverage.tight;
  return result;
}

}  // namespace
}  // namespace shapefuzz

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): the macro declares it
  module.attr("version") = shapefuzz::version;
  module.def("check", shapefuzz::check, nanobind::arg(), nanobind::arg(), nanobind::arg(), nanobind::arg(),
             nanobind::arg().none(), nanobind::arg());
}
