// Ops that copy elements into another order, repeat them, or put a border around them.
#include <algorithm>
#include <climits>

#include "ir/limits.h"
#include "ir/ops/structure.h"

namespace shapefuzz::ops {
namespace {

using namespace structure;

Term counting(const Term& x, int axis) { return x.builder().arange(length_along(x, axis)); }

void flip(Inference& in) {
  require_list(in, 1);
  Term x = in.term(0);
  for (const int axis : in.axes(1)) x = x("index_select", axis, (length_along(x, axis) - 1) - counting(x, axis));
  in.result(x);
}

void rot90(Inference& in) {
  require_rank(in, 0, 2, limits::rank);
  const std::vector<int> plane = in.axes(2);
  if (plane.size() != 2) invalid("`dims` must name two axes");
  const int64_t turns = in.constant(1) & 3;
  OperandList reversed;
  if (turns >= 2) reversed.emplace_back(plane[0]);
  if (turns == 1 || turns == 2) reversed.emplace_back(plane[1]);
  const Term x = in.term(0)("flip", reversed);
  in.result(turns % 2 == 1 ? x("transpose", plane[0], plane[1]) : x, false);
}

void roll(Inference& in) {
  const Dims shifts = integers(in, 1);
  const bool whole = !in.has(2) || in.sizes(2).empty();
  const Dims axes = whole ? Dims{0} : in.sizes(2);
  if (shifts.size() != axes.size()) invalid("{} shifts do not match {} axes", shifts.size(), axes.size());
  Term x = whole ? flat(in.term(0)) : in.term(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr length = x.dim(static_cast<int>(std::clamp<int64_t>(axes[i].evaluate({}), INT_MIN, INT_MAX)));
    x = x("index_select", axes[i], (in.builder().arange(length) - shifts[i])("remainder", max(length, 1)));
  }
  in.result(x.reshape(in.dims(0)), false);
}

/// Shows `axis` `count` times: all of it over and over, or with `each`, one element after the other.
Term repeated(Inference& in, const Term& x, int axis, const Expr& count, bool each) {
  in.require_at_most(0, count, "a count cannot be negative");
  if (count == 1) return x;
  const int added = axis + static_cast<int>(each);
  return x("unsqueeze", added)
      .expand(spliced(x.dims(), added, 0, {count}))
      .reshape(spliced(x.dims(), axis, 1, {x.dim(axis) * count}));
}

void repeat(Inference& in) {
  const Dims counts = in.sizes(1);
  if (std::ssize(counts) < in.rank(0)) invalid("{} counts are too few for rank {}", counts.size(), in.rank(0));
  Term x = in.term(0).reshape(joined(Dims(counts.size() - in.rank(0), 1), in.dims(0)));
  for (int axis = 0; axis < x.rank(); ++axis) x = repeated(in, x, axis, counts[axis], false);
  in.result(x, true);
}

void tile(Inference& in) {
  const Dims counts = in.sizes(1);
  const Dims ones(std::max<int64_t>(in.rank(0) - std::ssize(counts), 0), 1);
  in.result(in.term(0)("repeat", Operand::list(joined(ones, counts))), true);
}

/// Each position of `counts`, as often as it says.
Term runs(const Term& counts) {
  Builder& builder = counts.builder();
  const Term most = builder("cat", {OperandList{counts, builder.full({1}, 0, DType::i64)}, 0})("amax")("item");
  const Expr width = max(builder.graph().symbol(most.id()), 0);
  const Term checked = builder.arange(width + 1)("index_select", 0, counts);  // None may be negative.
  return builder.arange(width)("lt", checked("unsqueeze", 1))("nonzero")("select", 1, 0);
}

void repeat_interleave(Inference& in) {
  require_dtype(in, 1, index_dtypes);
  if (in.has(2)) require_rank(in, 0, 1, limits::rank);
  Term x = in.has(2) ? in.term(0) : flat(in.term(0));
  const int axis = in.has(2) ? in.axis(2) : 0;
  if (in.is_tensor(1)) {
    require_rank(in, 1, 0, 1);
    x = x("index_select", axis, runs(in.term(1).expand({x.dim(axis)})));
  } else {
    x = repeated(in, x, axis, in.size(1), true);
  }
  if (in.has(3)) in.require_equal(x.dim(axis), in.size(3), "`output_size` must be the sum of the repeats");
  in.result(in.has(3) ? x.reshape(spliced(x.dims(), axis, 1, {in.size(3)})) : x, false);
}

void stack(Inference& in) {
  OperandList parts;
  for (const Term& part : in.terms(0)) parts.push_back(part("unsqueeze", in.operand(1)));
  const Term stacked = in.builder()("cat", {parts, in.operand(1)});
  in.compute_in(stacked.dtype());
  in.result(stacked, in.operands_contiguous() && stacked.rank() < 4);
}

template <bool lower>
void triangle(Inference& in) {
  require_rank(in, 0, 2, limits::rank);
  const Term x = in.term(0);
  const Term rows = counting(x, -2)("unsqueeze", 1);
  in.result(x("masked_fill", (counting(x, -1) - rows)(lower ? "gt" : "lt", in.size(1)), 0));
}

void diag_embed(Inference& in) {
  require_rank(in, 0, 1, limits::rank);
  const Term x = in.term(0);
  const int first = in.axis(2, x.rank() + 1);
  const int second = in.axis(3, x.rank() + 1);
  if (first == second) invalid("the two axes must differ");
  const Expr side = x.dim(-1) + max(in.size(1), -in.size(1));
  Dims dims = leading(x.dims(), x.rank() - 1);
  for (const int axis : {std::min(first, second), std::max(first, second)}) dims = spliced(dims, axis, 0, {side});
  in.result(in.builder().full(dims, 0, x.dtype())("diagonal_scatter", x, in.size(1), first, second), true);
}

/// What is left of an axis after its negative pads.
Term cropped(const Term& x, int axis, const Expr& before, const Expr& after) {
  const Expr start = max(-before, 0);
  const Expr length = x.dim(axis) - start - max(-after, 0);
  return length == x.dim(axis) ? x : x("narrow", axis, start, length);
}

Term bordered(const Term& x, int axis, const Expr& before, const Expr& after, const Operand& value) {
  const Term kept = cropped(x, axis, before, after);
  OperandList parts{kept};
  const auto border = [&](const Expr& width) {
    return x.builder().full(spliced(x.dims(), axis, 1, {max(width, 0)}), value, x.dtype());
  };
  if (!provably_at_most(before, 0)) parts.insert(parts.begin(), border(before));
  if (!provably_at_most(after, 0)) parts.push_back(border(after));
  return parts.size() == 1 ? kept : x.builder()("cat", {parts, axis});
}

/// Continues an axis past its ends with its own elements.
Term continued(Inference& in, const Term& x, int axis, const Expr& before, const Expr& after) {
  const Expr length = x.dim(axis);
  const Term places = in.builder().arange(length + before + after);
  if (in.text(2) == "circular") {
    const Term kept = cropped(x, axis, before, after);
    in.require_at_most(max(before, after), kept.dim(axis), "a circular pad can wrap around only once");
    return kept("index_select", axis, (places - max(before, 0))("remainder", max(kept.dim(axis), 1)));
  }
  in.require_at_most(1, min(length, places.dim(0)), "the axis cannot be empty before or after");
  const Expr last = length - 1;
  if (in.text(2) == "replicate") return x("index_select", axis, (places - before)("clamp", 0, last));
  in.require_at_most(max(before, after), last, "a reflected pad must be shorter than its axis");
  return x("index_select", axis, last - (last - (places - before)("abs"))("abs"));
}

void pad(Inference& in) {
  const Dims amounts = in.sizes(1);
  const int padded = static_cast<int>(amounts.size() / 2);
  if (amounts.size() % 2 != 0 || padded > in.rank(0))
    invalid("{} amounts are not pairs for axes of rank {}", amounts.size(), in.rank(0));
  const std::string& mode = in.text(2);
  if (mode != "constant") {
    if (mode != "reflect" && mode != "replicate" && mode != "circular") invalid("there is no mode \"{}\"", mode);
    if (in.has(3) && required_literal(in, 3) != 0) invalid("only the constant mode takes a value");
    if (padded < 1 || padded > 3) invalid("mode \"{}\" pads 1 to 3 axes, not {}", mode, padded);
    require_rank(in, 0, padded + 1, padded + 2);
    if (mode != "circular") {
      require_dtype(in, 0, dtypes::numbers);
      in.require_at_most(1, in.dims(0).end()[-padded - 1], "there must be at least one channel");
    }
  }
  Term x = in.term(0);
  for (int i = 0; i < padded; ++i) {
    const int axis = x.rank() - 1 - i;
    const Expr& before = amounts[2 * i];
    const Expr& after = amounts[(2 * i) + 1];
    x = mode == "constant" ? bordered(x, axis, before, after, in.has(3) ? in.operand(3) : 0)
                           : continued(in, x, axis, before, after);
  }
  in.result(x, in.operands_contiguous() && x.rank() < 4);
}

int64_t positive(const Inference& in, int param) {
  if (in.constant(param) < 1) invalid("the factor must be positive, not {}", in.constant(param));
  return in.constant(param);
}

Expr divided(Inference& in, const Expr& size, const Expr& factor) {
  Expr quotient = floor_div(size, factor);
  in.require_equal(quotient * factor, size, "a size must be divisible by the factor");
  return quotient;
}

/// Shows the last three axes as five, permutes those, and merges them into `merged`.
void shuffle_pixels(Inference& in, const Dims& parts, std::initializer_list<int> order, const Dims& merged) {
  const Dims batch = leading(in.dims(0), in.rank(0) - 3);
  const Term permuted = in.term(0).reshape(joined({product(batch)}, parts))("permute", Operand::list(order));
  in.result(permuted.reshape(joined(batch, merged)), false);
}

void pixel_shuffle(Inference& in) {
  require_rank(in, 0, 3, limits::rank);
  const Expr r = positive(in, 1);
  const Dims image = trailing(in.dims(0), 3);
  const Expr channels = divided(in, image[0], r * r);
  shuffle_pixels(in, {channels, r, r, image[1], image[2]}, {0, 1, 4, 2, 5, 3}, {channels, image[1] * r, image[2] * r});
}

void pixel_unshuffle(Inference& in) {
  require_rank(in, 0, 3, limits::rank);
  const Expr r = positive(in, 1);
  const Dims image = trailing(in.dims(0), 3);
  const Expr height = divided(in, image[1], r);
  const Expr width = divided(in, image[2], r);
  shuffle_pixels(in, {image[0], height, r, width, r}, {0, 1, 3, 5, 2, 4}, {image[0] * r * r, height, width});
}

void channel_shuffle(Inference& in) {
  require_rank(in, 0, 3, limits::rank);
  const Dims groups{positive(in, 1), divided(in, in.dims(0)[1], positive(in, 1))};
  in.result(in.term(0).reshape(spliced(in.dims(0), 1, 1, groups))("transpose", 1, 2).reshape(in.dims(0)), false);
}

}  // namespace

std::vector<OpRecord> rearranging() {
  const Traits moves{.moves_data = true};
  const Traits function_only{.moves_data = true, .torch = {.method = false}};
  const Traits every_form{.forms = all_forms};
  return in_family(
      Family::indexing,
      {
          formula("flip", {tensor(), constants("dims")}, flip, moves),
          formula("rot90", {tensor(), constant("k") | 1, constants("dims") | OperandList{0, 1}}, rot90, moves),
          formula("roll", {tensor(), varied("shifts"), constants("dims") | None{}}, roll, moves),
          formula("repeat", {tensor(), sizes("repeats")}, repeat,
                  {.moves_data = true, .torch = {.function = "{0}.repeat({1})"}}),
          formula("tile", {tensor(), sizes("dims")}, tile, moves),
          formula("repeat_interleave",
                  {tensor(), value("repeats"), constant("dim") | None{}, size("output_size") | None{}},
                  repeat_interleave),
          formula("stack", {tensors("tensors"), constant("dim") | 0}, stack,
                  {.forms = out, .moves_data = true, .torch = {.method = false}}),
          formula("tril", {tensor(), size("diagonal") | 0}, triangle<true>, every_form),
          formula("triu", {tensor(), size("diagonal") | 0}, triangle<false>, every_form),
          formula("diag_embed", {tensor(), constant("offset") | 0, constant("dim1") | -2, constant("dim2") | -1},
                  diag_embed),
          formula("pad", {tensor(), sizes("pad"), text("mode") | "constant", number("value") | None{}}, pad,
                  {.torch = functional("pad")}),
          formula("pixel_shuffle", {tensor(), constant("upscale_factor")}, pixel_shuffle, function_only),
          formula("pixel_unshuffle", {tensor(), constant("downscale_factor")}, pixel_unshuffle, function_only),
          formula("channel_shuffle", {tensor(), constant("groups")}, channel_shuffle, function_only),
      });
}

}  // namespace shapefuzz::ops
