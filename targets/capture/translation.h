// One graph from the traces of runs that did the same things.
//
// A run, as targets/workers/torch_capture writes it, has a `program` that holds no sizes and `seen`, which holds them:
// - `program.values` and `seen` describe each tensor and number. An operand names one as `{"value": INDEX}`.
// - Each of `program.steps` is Python arithmetic (`compute`), a `torch.cond` (`regions`) or a call. A call may hold
//   the `inner` steps that implement it, and has the number of its entry in the run's `sources`.
#pragma once

#include <nlohmann/json.hpp>

#include "targets/capture/binding.h"
#include "targets/capture/capture.h"

namespace shapefuzz::targets::capture {

using Json = nlohmann::json;
using Runs = std::vector<const Json*>;

DType dtype_of(const Json& value);
/// Of an operand that names no value.
Operand literal(const Json& operand);

class Translation {
 public:
  /// What is equal in all `runs` becomes a literal. Throws InvalidProgram if the IR cannot hold the program.
  explicit Translation(Runs runs);

  /// Without data.
  const Piece& piece() const { return piece_; }
  /// For each of the graph's inputs and state, the index of its value in the trace.
  size_t source_of(ValueId id) const { return sources_.at(id); }
  int opaque_nodes() const { return opaque_nodes_; }
  int opaque_sizes() const { return opaque_sizes_; }

 private:
  using Series = std::vector<int64_t>;  ///< An integer's value in each run.

  Graph& graph() { return piece_.test.graph; }
  const Json& program() const { return runs_.front()->at("program"); }
  const Json& declared(size_t value) const { return program().at("values").at(value); }
  Series seen(size_t value, std::optional<int> axis) const;
  std::optional<Series> evaluate(const Expr& expr) const;
  /// A literal, an expression that is known to take these values, or else a new size among `sizes`.
  Expr size_for(const Series& series, std::vector<ValueId>& sizes);
  Type seen_type(size_t value, std::vector<ValueId>& sizes);

  void declare(size_t value);
  void declare_aliasing();
  void finish();

  Operand operand(const Json& given) const;
  std::vector<ValueId> tensors(const Json& values) const;
  TorchCall call_of(const Json& step) const;

  void translate(const Json& steps, std::vector<Node>& nodes);
  void compute(const Json& step, std::vector<Node>& nodes);
  void branch(const Json& step, std::vector<Node>& nodes);
  bool add_known(const Json& step, const TorchCall& call, std::vector<Node>& nodes);
  void add_opaque(const Json& step, const TorchCall& call, std::vector<Node>& nodes);
  /// Throws InvalidProgram unless the nodes and their results agree with what each run saw.
  void adopt(const Json& step, std::span<const Node> nodes, std::span<const Term> results);

  Runs runs_;
  Piece piece_;
  std::vector<Operand> values_;
  std::map<ValueId, size_t> sources_;
  std::map<ValueId, Series> symbols_;
  std::map<Series, Expr> known_sizes_;
  int opaque_nodes_ = 0;
  int opaque_sizes_ = 0;
};

}  // namespace shapefuzz::targets::capture
