#include <fmt/format.h>

#include <algorithm>

#include "fuzz/recipes/structure.h"

namespace shapefuzz::fuzz {
namespace {

using Rest = std::function<Proposal(Draft&, const Subject&, int axes)>;

/// A batch, channels and `axes` spatial axes, of which only the batch may be empty.
std::optional<ValueId> some_image(Draft& draft, DTypeSet dtypes, int axes, bool needs_batch) {
  Random& random = draft.random();
  const auto found = existing_value(draft, [&](ValueId id) {
    const Type& type = draft.type(id);
    return dtypes.contains(type.dtype) && (type.rank() == axes + 2 || (type.rank() == axes + 1 && !needs_batch)) &&
           std::all_of(type.dims.end() - axes - 1, type.dims.end(), never_empty);
  });
  const std::optional<DType> dtype = some_dtype(draft, dtypes);
  if (!dtype || (found && random.chance(0.9))) return found;
  const Graph& graph = draft.graph();
  Dims dims{draft.is_blank() ? graph.symbol(graph.sizes.front()) : some_dim(draft), random.pick({1, 2, 2, 3, 4})};
  for (int axis = 0; axis < axes; ++axis) {
    dims.push_back(some_dim(draft));
    if (!never_empty(dims.back()) || !draft.can_supply(dims)) dims.back() = random.between(2, 8 - axes);
  }
  return draft.can_supply(dims) ? draft.add_input(*dtype, dims) : found;
}

/// With no `axes`, any number of them and always a batch.
Recipe on_image(std::optional<int> axes, const Rest& rest, int least_axes = 1) {
  return [=](Draft& draft, const OpRecord& op) -> Proposal {
    const int count = axes ? *axes : std::max(draft.random().pick({1, 2, 2, 3}), least_axes);
    const std::optional<ValueId> image = some_image(draft, op.dtypes, count, !axes);
    if (!image) return std::nullopt;
    Proposal operands = rest(draft, subject(draft, *image), count);
    if (operands) operands->insert(operands->begin(), *image);
    return operands;
  };
}

/// A window that fits the padded image under every binding.
struct Window {
  OperandList kernel;
  OperandList stride;
  OperandList padding;
  OperandList dilation;

  Window(Draft& draft, const Subject& x, int axes, bool may_dilate, bool pools) {
    Random& random = draft.random();
    for (const Expr& length : std::span(x.dims).last(axes)) {
      const int64_t taps = random.pick({1, 2, 2, 3, 3});
      const auto least_padding = [&](int64_t step) {
        return std::max<int64_t>((step * (taps - 1)) + 2 - length.range().lo, 0) / 2;
      };
      const int64_t most_padding = pools ? taps / 2 : 2;
      const int64_t step = may_dilate && random.chance(0.25) && least_padding(2) <= (pools ? 0 : most_padding) ? 2 : 1;
      kernel.emplace_back(taps);
      dilation.emplace_back(step);
      stride.emplace_back(random.pick({1, 1, 2, 2, 3}));
      padding.emplace_back(random.chance(0.6) ? least_padding(step)
                                              : random.between(least_padding(step), most_padding));
    }
  }
};

/// A tensor more often than not, and else `none`.
Operand parameter(Draft& draft, DType dtype, const Dims& dims) {
  const std::optional<ValueId> tensor = draft.random().chance(0.7) ? tensor_of(draft, dtype, dims) : std::nullopt;
  return tensor ? Operand(*tensor) : None{};
}

int64_t some_groups(Draft& draft, const Expr& channels) {
  const int64_t groups = draft.random().pick<int64_t>({1, 2, channels.constant().value_or(1)});
  return groups > 0 && mod(channels, groups) == 0 ? groups : 1;
}

Rest convolution(bool transposed) {
  return [=](Draft& draft, const Subject& x, int axes) {
    const Window window(draft, x, axes, true, false);
    const Expr channels = x.dims[x.rank() - axes - 1];
    const int64_t groups = some_groups(draft, channels);
    const int64_t outputs = draft.random().between(1, 3);
    Dims filter = transposed ? Dims{channels, outputs} : Dims{outputs * groups, floor_div(channels, groups)};
    OperandList extra;
    for (int axis = 0; axis < axes; ++axis) {
      filter.push_back(window.kernel[axis].as<Expr>());
      extra.emplace_back(draft.random().between(0, window.stride[axis].as<Expr>().evaluate({}) - 1));
    }
    const std::optional<ValueId> weight = tensor_of(draft, x.dtype, filter);
    const Operand bias = parameter(draft, x.dtype, {outputs * groups});
    if (transposed) return all_of({weight, bias, window.stride, window.padding, extra, groups, window.dilation});
    if (draft.random().chance(0.1)) return all_of({weight, bias, 1, std::string("same"), window.dilation, groups});
    return all_of({weight, bias, window.stride, window.padding, window.dilation, groups});
  };
}

Proposal im2col(Draft& draft, const Subject& x, int axes) {
  const Window window(draft, x, axes, true, false);
  return OperandList{window.kernel, window.dilation, window.padding, window.stride};
}

/// Undoes an `im2col`, as programs that use it do.
Proposal col2im(Draft& draft, const OpRecord& op) {
  Proposal operands = on_image(2, im2col)(draft, op);
  if (!operands) return std::nullopt;
  const Dims image = draft.type(operands->front().as<ValueId>()).dims;
  const std::optional<ValueId> columns = helper(draft, "im2col", *operands);
  if (!columns) return std::nullopt;
  operands->front() = *columns;
  operands->insert(operands->begin() + 1, Operand::list(std::span(image).last(2)));
  return operands;
}

Proposal max_pool(Draft& draft, const Subject& x, int axes) {
  const Window window(draft, x, axes, true, true);
  Random& random = draft.random();
  return OperandList{window.kernel,      random.chance(0.2) ? Operand(None{}) : window.stride,
                     window.padding,     window.dilation,
                     random.chance(0.3), random.chance(0.4)};
}

Proposal avg_pool(Draft& draft, const Subject& x, int axes) {
  const Window window(draft, x, axes, false, true);
  Random& random = draft.random();
  OperandList operands{window.kernel, window.stride, window.padding, random.chance(0.3), random.chance(0.5)};
  if (axes > 1 && random.chance(0.15)) operands.emplace_back(random.between(1, 5));
  return operands;
}

Proposal output_size(Draft& draft, const Subject& x, int axes) {
  Random& random = draft.random();
  OperandList sizes;
  for (const Expr& length : std::span(x.dims).last(axes))
    sizes.emplace_back(random.chance(0.7) ? random.between(1, 5) : random.pick({length, length * 2, length + 1}));
  return all_of({sizes});
}

Proposal adaptive_max_pool(Draft& draft, const Subject& x, int axes) {
  return all_of({output_size(draft, x, axes).value().front(), draft.random().chance(0.4)});
}

Proposal interpolate(Draft& draft, const Subject& x, int axes) {
  Random& random = draft.random();
  const bool blends = is_float(x.dtype) && random.chance(0.6);
  const std::string mode = blends ? std::array{"linear", random.pick({"bilinear", "bicubic"}), "trilinear"}[axes - 1]
                                  : random.pick({"nearest", "nearest", "nearest-exact"});
  const Operand align_corners = blends ? Operand(random.chance(0.4)) : None{};
  if (random.chance(0.5)) return OperandList{None{}, random.pick({2.0, 2.0, 3.0, 1.5, 0.5}), mode, align_corners};
  return OperandList{output_size(draft, x, axes).value().front(), None{}, mode, align_corners};
}

Proposal grid_sample(Draft& draft, const Subject& x, int axes) {
  Random& random = draft.random();
  Dims grid{x.dims[0]};
  for (int axis = 0; axis < axes; ++axis) grid.push_back(axis == 0 ? some_dim(draft) : random.between(1, 3));
  grid.emplace_back(axes);
  return all_of({tensor_of(draft, x.dtype, grid),
                 std::string(random.pick({"bilinear", "bilinear", "nearest", "bicubic"})),
                 std::string(random.pick({"zeros", "border", "reflection"})), random.chance(0.5)});
}

Operand some_eps(Draft& draft) { return some_positive(draft, {1e-5, 1e-5, 1e-3, 0.25}); }

Dims normalized_dims(Draft& draft, const Subject& x) {
  return {x.dims.end() - (x.rank() > 1 && draft.random().chance(0.25) ? 2 : 1), x.dims.end()};
}

Proposal layer_norm(Draft& draft, const Subject& x) {
  const Dims dims = normalized_dims(draft, x);
  return OperandList{Operand::list(dims), parameter(draft, x.dtype, dims), parameter(draft, x.dtype, dims),
                     some_eps(draft)};
}

Proposal rms_norm(Draft& draft, const Subject& x) {
  const Dims dims = normalized_dims(draft, x);
  return OperandList{Operand::list(dims), parameter(draft, x.dtype, dims),
                     draft.random().chance(0.3) ? None{} : some_eps(draft)};
}

Proposal group_norm(Draft& draft, const Subject& x, int /*axes*/) {
  const Dims channels{x.dims[1]};
  return OperandList{some_groups(draft, x.dims[1]), parameter(draft, x.dtype, channels),
                     parameter(draft, x.dtype, channels), some_eps(draft)};
}

Rest channel_norm(double own_statistics_share) {
  return [=](Draft& draft, const Subject& x, int /*axes*/) {
    const Dims channels{x.dims[1]};
    const bool own_statistics = draft.random().chance(own_statistics_share);
    std::optional<Operand> mean = None{};
    std::optional<Operand> variance = None{};
    if (!own_statistics) {
      if (!draft.can_supply(channels)) return Proposal();
      mean = draft.add_constant(x.dtype, channels);
      const ValueId signed_variance = draft.add_constant(x.dtype, channels);
      variance = draft.allows("abs") ? helper(draft, "abs", {signed_variance}) : signed_variance;
    } else if (draft.can_supply(channels) && draft.allows("clone") && draft.random().chance(0.4)) {
      for (std::optional<Operand>* running : {&mean, &variance})
        *running = helper(draft, "clone", {draft.add_constant(x.dtype, channels)});
    }
    return all_of({mean, variance, parameter(draft, x.dtype, channels), parameter(draft, x.dtype, channels),
                   own_statistics, 0.1, some_eps(draft)});
  };
}

Proposal normalize(Draft& draft, const Subject& x) {
  return OperandList{draft.random().pick({2.0, 2.0, 1.0}), some_axis(draft, x.rank())};
}

Proposal attention(Draft& draft, const Subject& query) {
  Random& random = draft.random();
  Dims dims = query.dims;
  if (random.chance(0.5)) dims.end()[-2] = some_dim(draft);
  const bool grouped = query.rank() > 2 && never_empty(dims.end()[-3]) && random.chance(0.2);
  if (grouped) dims.end()[-3] = floor_div(dims.end()[-3], some_groups(draft, dims.end()[-3]));
  const std::optional<ValueId> key = tensor_of(draft, query.dtype, dims);
  Dims scores = query.dims;
  scores.back() = dims.end()[-2];
  // The scores, and the square matrix behind the gradient's bound, grow faster than any operand.
  if (!draft.can_supply(scores) || !draft.can_supply({scores.back(), scores.back()})) return std::nullopt;
  if (random.chance(0.2)) dims.back() = some_dim(draft);
  const std::optional<ValueId> value = tensor_of(draft, query.dtype, dims);
  const bool masked = random.chance(0.4);
  if (random.chance(0.5)) scores.erase(scores.begin(), scores.end() - 2);
  const std::optional<Operand> mask =
      masked ? tensor_of(draft, random.pick({DType::boolean, query.dtype}), scores) : std::optional<Operand>(None{});
  return all_of({key, value, mask, 0.0, !masked && random.chance(0.4),
                 random.chance(0.5) ? None{} : some_positive(draft, {0.3, 1.0}), grouped});
}

}  // namespace

void add_network(Recipes& table) {
  for (int axes = 1; axes <= 3; ++axes) {
    const auto add = [&](std::string_view stem, const Rest& rest) {
      table.add(fmt::format("{}{}d", stem, axes), on_image(axes, rest));
    };
    add("conv", convolution(false));
    add("conv_transpose", convolution(true));
    add("max_pool", max_pool);
    add("avg_pool", avg_pool);
    add("adaptive_max_pool", adaptive_max_pool);
    add("adaptive_avg_pool", output_size);
  }
  table.add("im2col", on_image(2, im2col));
  table.add("col2im", col2im);
  table.add("interpolate", on_image(std::nullopt, interpolate));
  table.add("grid_sample", on_image(std::nullopt, grid_sample, 2));
  table.add("layer_norm", on_tensor(1, layer_norm));
  table.add("rms_norm", on_tensor(1, rms_norm));
  table.add("group_norm", on_image(std::nullopt, group_norm));
  table.add("batch_norm", on_image(std::nullopt, channel_norm(0.5)));
  table.add("instance_norm", on_image(std::nullopt, channel_norm(0.9)));
  table.add("normalize", on_tensor(1, normalize));
  table.add("scaled_dot_product_attention", on_tensor(2, attention));
}

}  // namespace shapefuzz::fuzz
