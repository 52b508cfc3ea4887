// Kinds of op that are risky one after the other. The recipes choose the operands, so near misses come by themselves.
#include <algorithm>
#include <cctype>

#include "fuzz/growth.h"
#include "fuzz/motifs/motifs.h"
#include "fuzz/recipes/choices.h"
#include "fuzz/recipes/onnx/forms.h"

namespace shapefuzz::fuzz {
namespace {

struct Link {
  std::string_view ops;
  double share = 1;    ///< Of the chains, those that have this link.
  bool forks = false;  ///< The next link starts from what this one did, so that the two are siblings.
};

struct Chain {
  double weight;
  std::vector<Link> links;
  DTypeSet dtypes{};  ///< Of the tensor that it starts from. If empty, the first link chooses.
};

constexpr std::string_view layouts = "t transpose permute movedim";
constexpr std::string_view regroupings = "view reshape flatten flatten unflatten";
constexpr std::string_view windows = "slice slice select narrow diagonal unfold split chunk unbind as_strided expand";
constexpr std::string_view moves =
    "flip flip roll repeat repeat_interleave repeat_interleave pad pad cat stack slice rot90 tril index_select "
    "diag_embed pixel_shuffle reshape unfold";
constexpr std::string_view arithmetic = "add add sub mul mul div neg abs clone to where maximum";
constexpr std::string_view rankings = "argmax argmax argmin max min sort argsort topk";
constexpr std::string_view constants =
    "full full zeros ones full_like zeros_like ones_like new_full scalar_tensor arange arange_start eye linspace";
constexpr std::string_view scatters =
    "slice_scatter select_scatter diagonal_scatter scatter scatter_add scatter_reduce index_put index_add index_copy "
    "index_fill masked_scatter mask_put";
constexpr std::string_view gathers = "index_select one_hot index gather embedding";
constexpr std::string_view wrapping =
    "neg abs add sub mul square pow bitwise_not bitwise_left_shift bitwise_right_shift floor_divide remainder fmod to";
constexpr std::string_view comparisons = "eq ne lt le gt ge";
constexpr std::string_view images = "conv1d conv2d conv2d conv3d conv_transpose2d";
constexpr std::string_view products = "matmul linear linear mm addmm bmm baddbmm";
constexpr std::string_view activations = "relu relu gelu silu sigmoid tanh hardtanh hardswish leaky_relu";

const std::vector<Chain> aten_chains{
    // Loops are ordered, tiled and vectorized by strides, which must not show in a result.
    {3, {{layouts}, {arithmetic, 0.8}, {rankings}}},
    {3, {{layouts}, {"*pointwise", 0.7}, {"*reduction"}, {"*pointwise", 0.4}}},
    {2, {{layouts}, {"contiguous clone add"}, {"view view_dtype as_strided reshape flatten"}, {"*", 0.7}}},
    {2, {{"*pointwise"}, {layouts, 1, true}, {moves}, {products, 0.5}}},
    // Index arithmetic is composed and simplified.
    {4, {{layouts, 0.6}, {arithmetic, 0.5}, {regroupings}, {moves}, {moves, 0.8}}},
    {3, {{moves}, {windows}, {moves, 0.5}, {"*reduction", 0.5}}},
    {2, {{"arange arange_start"}, {wrapping}, {wrapping, 0.5}, {gathers}}},
    // Constants are folded, and their ops are rewritten.
    {4, {{constants}, {"*"}, {"*", 0.5}}},
    {2, {{constants}, {"*reduction"}, {arithmetic, 0.5}}},
    {1, {{constants}, {scatters}, {"*", 0.5}}},
    // Sizes that are sums, or that depend on data.
    {2, {{"cat"}, {"one_hot one_hot index_select *"}}, {DType::i64}},
    {3, {{"nonzero mask_select mask_select masked_select"}, {"to", 0.4}, {"*reduction *"}, {"*", 0.5}}},
    {1.5, {{"item"}, {"new_full new_full full arange slice expand repeat"}, {"*", 0.7}}},
    {3, {{scatters}, {"*reduction *view *pointwise"}}},
    // Narrow types must wrap and round where a fused kernel keeps them wide.
    {3,
     {{"to", 0.2}, {wrapping}, {wrapping, 0.6}, {moves, 0.4}, {"sum sum cumsum amax to gt lt div"}},
     {DType::u8, DType::i8, DType::i16}},
    {1.5, {{comparisons}, {"sum cumsum to any mul add", 0.6}}, {DType::f16, DType::bf16, DType::u8, DType::i8}},
    // Siblings share loops and subexpressions.
    {3, {{"*pointwise"}, {"*reduction", 1, true}, {"*reduction", 1, true}, {arithmetic, 0.6}}},
    {1.5, {{"*reduction"}, {arithmetic}, {"*reduction"}}},
    // Epilogues.
    {2,
     {{"pad", 0.2},
      {images},
      {"batch_norm add mul group_norm", 0.7},
      {activations, 0.7},
      {"max_pool2d avg_pool2d add", 0.4}}},
    {2, {{products}, {"add mul sub div", 0.7}, {activations, 0.6}, {"layer_norm softmax add", 0.4}}},
};

constexpr std::string_view onnx_activations = "Activation Activation Clip relu sigmoid tanh";
constexpr std::string_view onnx_shapes = "Reshape Reshape Flatten Expand unsqueeze squeeze";

/// After the passes of onnxruntime/core/optimizer.
const std::vector<Chain> onnx_chains{
    {3,
     {{"Pad", 0.3},
      {"Conv Conv ConvTranspose"},
      {"BatchNormalization Arithmetic"},
      {"Arithmetic add", 0.4},
      {onnx_activations, 0.6}}},
    {2, {{"Pad"}, {"to", 0.15}, {"Pool Conv"}}},
    {3, {{"Transpose", 0.7}, {"to", 0.15}, {"Gemm MatMul"}, {"Transpose Arithmetic add"}, {onnx_activations, 0.4}}},
    {1, {{"MatMul"}, {"Reshape", 0.3}, {"BatchNormalization"}}},
    {4, {{"Transpose"}, {"* Form"}, {"* Form", 0.4}, {"Transpose Reshape"}}},
    {2, {{onnx_activations}, {onnx_activations}, {"Quantize", 0.3}}},
    {3, {{onnx_shapes}, {onnx_shapes}, {onnx_shapes, 0.3}}},
    {2, {{"to"}, {"* Form", 0.5}, {"to"}}},
    {1.5, {{"Arithmetic add"}, {"add", 0.5}, {"LayerNormalization softmax"}}},
    {1.5,
     {{"cat"}, {"Slice Gather slice select", 1, true}, {"Slice Gather slice select", 1, true}, {"Slice Gather", 0.5}}},
    {1, {{"* Form"}, {"Form", 1, true}, {"Form"}}},
    {1.5, {{"Transpose Reshape Pool Slice Clip Activation"}, {"Quantize"}, {"Transpose Reshape Pool Slice Clip"}}},
    {1.5, {{constants}, {"* Form"}, {"* Form"}}},
};

std::string_view some_word(Random& random, std::string_view words) {
  for (int skipped = random.below(std::ranges::count(words, ' ') + 1); skipped > 0; --skipped)
    words.remove_prefix(words.find(' ') + 1);
  return words.substr(0, words.find(' '));
}

bool add_word(Draft& draft, std::string_view word, std::optional<ValueId> subject) {
  if (std::isupper(word.front()) != 0) return add_onnx_form(draft, word == "Form" ? "" : word, subject);
  if (word.front() != '*') return add_op(draft, op_named(word), subject);
  const Family family = word == "*pointwise" ? Family::pointwise : word == "*view" ? Family::view : Family::reduction;
  const OpRecord* op = some_op(draft, [&](const OpRecord& each) { return word == "*" || each.family == family; });
  return op != nullptr && add_op(draft, *op, subject);
}

}  // namespace

std::optional<ValueId> add_one_of(Draft& draft, std::string_view ops, std::optional<ValueId> subject) {
  constexpr int tries = 4;
  for (int i = 0; i < tries && draft.room() > 0; ++i) {
    if (!add_word(draft, some_word(draft.random(), ops), subject)) continue;
    const Node& node = draft.nodes().back();
    return draft.random().pick(node.results.empty() ? node.destinations() : node.results);
  }
  return std::nullopt;
}

bool add_chain(Draft& draft) {
  Random& random = draft.random();
  const std::vector<Chain>& chains = draft.settings().appetite.onnx && random.chance(0.8) ? onnx_chains : aten_chains;
  const size_t before = draft.nodes().size();
  const Chain chain = random.pick(chains, [](const Chain& each) { return each.weight; });
  std::optional<ValueId> subject = chain.dtypes.empty() ? std::nullopt : some_tensor(draft, chain.dtypes, 1);
  for (const Link& link : chain.links) {
    if (!random.chance(link.share)) continue;
    const std::optional<ValueId> result = add_one_of(draft, link.ops, subject);
    // A number is not picked as a tensor is, but recipes prefer one that nothing has read.
    if (result && !link.forks) subject = draft.type(*result).is_tensor ? result : std::nullopt;
  }
  return draft.nodes().size() > before;
}

}  // namespace shapefuzz::fuzz
