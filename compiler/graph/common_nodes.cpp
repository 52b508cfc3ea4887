#include <map>

#include "compiler/graph/passes.h"
#include "compiler/graph/rewriter.h"

namespace shapefuzz::compiler {
namespace {

/// Unlike `==`, it tells 0.0 from -0.0.
bool identical(const Operand& a, const Operand& b) {
  if (a.is<double>() && b.is<double>())
    return std::bit_cast<uint64_t>(a.as<double>()) == std::bit_cast<uint64_t>(b.as<double>());
  return a == b;
}

}  // namespace

void merge_common_nodes(Graph& graph, Rewrites& rewrites) {
  struct Earlier {
    OperandList operands;
    ValueId result;
  };
  std::map<std::pair<int, std::vector<ValueId>>, std::vector<Earlier>> seen;  // By op and the values that it reads.
  Rewriter rewriter(graph);
  rewriter.run([&](const Node& node) -> std::optional<Term> {
    std::vector<ValueId> reads;
    for_each_use(node, [&](ValueId id) { reads.push_back(id); });
    std::vector<Earlier>& alike = seen[{node.op->index, std::move(reads)}];
    for (const Earlier& earlier : alike)
      if (std::ranges::equal(earlier.operands, node.operands, identical) && rewrites.allow(node.op->name))
        return rewriter.builder().term(earlier.result);
    alike.push_back({node.operands, node.results[0]});
    return std::nullopt;
  });
}

}  // namespace shapefuzz::compiler
