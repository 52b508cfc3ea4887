// The lists are those of PyTorch 2.14, and take in the ops that only call a listed one.
#include "ir/autocast.h"

namespace shapefuzz {
namespace {

enum class Policy : uint8_t { none, lower, single, promote };

Policy policy_of(const OpRecord& op) {
  static const OpTable<Policy> table = [] {
    OpTable<Policy> all;
    all.add({"matmul", "mm", "bmm", "addmm", "baddbmm", "linear", "prelu", "scaled_dot_product_attention", "conv1d",
             "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"},
            Policy::lower);
    all.add({"mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "binary_cross_entropy",
             "binary_cross_entropy_with_logits", "kl_div", "nll_loss", "cross_entropy"},
            Policy::single);
    all.add({"prod", "cdist", "grid_sample", "grid_sampler_2d", "avg_pool3d", "max_pool3d", "adaptive_avg_pool3d",
             "adaptive_max_pool3d", "interpolate"},
            Policy::single);
    all.add(
        {"pad", "reflection_pad1d", "reflection_pad2d", "replication_pad1d", "replication_pad2d", "replication_pad3d"},
        Policy::single);
    all.add({"cat", "stack", "index_copy", "roll", "diff"}, Policy::promote);
    return all;
  }();
  return table[op];
}

/// Some functions choose among ATen's ops, of which only some are listed.
bool reaches_listed_op(const NodeView& node) {
  const std::string_view name = node.node().op->name;
  if (name == "max_pool3d") return !node.flag(6);
  if (name == "interpolate") return node.text(3) == "area" && node.rank(0) == 5;
  if (name == "pad") return node.text(2) == "replicate" || (node.text(2) == "reflect" && node.sizes(1).size() < 6);
  if (name == "diff") return node.has(3) || node.has(4);
  return true;
}

DType widest(const NodeView& node, DType half) {
  DType found = half;
  for_each_use(node.node(), [&](ValueId id) {
    const Type& type = node.graph()[id].type;
    if (!is_castable(type) || found == DType::f32) return;
    if (is_half(type.dtype) && type.dtype != half)
      invalid("autocast to {} cannot promote {}", name_of(half), name_of(type.dtype));
    found = type.dtype;
  });
  return found;
}

}  // namespace

bool is_castable(const Type& type) { return type.is_tensor && is_float(type.dtype) && type.dtype != DType::f64; }

std::optional<DType> autocast_target(const NodeView& node, DType half) {
  const Policy policy = policy_of(*node.node().op);
  if (policy == Policy::none || !node.node().destinations().empty() || !reaches_listed_op(node)) return std::nullopt;
  if (policy == Policy::promote) return widest(node, half);
  return policy == Policy::lower ? half : DType::f32;
}

}  // namespace shapefuzz
