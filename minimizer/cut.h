// Cutting a case down to some of its top-level nodes.
#pragma once

#include "minimizer/dataflow.h"
#include "minimizer/recording.h"

namespace shapefuzz::minimizer {

/// What becomes of an ONNX value that is the same in every call. Optimizers fold initializers and match patterns on
/// them, so some failures need one and some need its absence.
enum class Constants : uint8_t { to_initializers, to_inputs };

/// The results of removed nodes become inputs that hold the values they had, which keeps failures that depend on data
/// alive. The results that only removed nodes read become outputs. Values keep their ids.
class Cutter {
 public:
  Cutter(Case whole, Baseline baseline, Constants constants);
  Cutter(const Cutter&) = delete;
  Cutter& operator=(const Cutter&) = delete;
  ~Cutter() = default;

  const Case& whole() const { return whole_; }
  const Dataflow& flow() const { return flow_; }

  /// Says that the coming cuts keep only nodes of `scope`, so that one run can record all that they need.
  void limit_to(Nodes scope) { scope_ = std::move(scope); }

  /// Throws InvalidProgram if that leaves no valid program.
  Case keep(Nodes nodes);

 private:
  void record(const std::vector<Read>& reads);
  void add_inputs(Case& part, const std::vector<Read>& reads, const std::vector<bool>& written) const;
  void add_outputs(Graph& part, const std::vector<bool>& kept, const std::vector<bool>& written) const;

  Case whole_;
  Case blank_;  ///< `whole_` without nodes and outputs.
  Dataflow flow_;
  Baseline baseline_;
  std::vector<bool> constant_;        ///< By value: it hangs on the state alone, and may become an initializer.
  std::vector<bool> differentiable_;  ///< By value.
  Constants constants_;
  Nodes scope_;
  Recording recording_;
};

}  // namespace shapefuzz::minimizer
