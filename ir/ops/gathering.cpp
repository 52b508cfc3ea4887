// Ops that read the elements that index tensors name.
#include <algorithm>
#include <cmath>

#include "ir/ops/structure.h"
#include "ir/ops/subscripts.h"

namespace shapefuzz::ops {
namespace {

using namespace structure;

void gather(Inference& in) {
  require_index_fits(in, 0, in.axis(1));
  in.result(in.dtype(0), in.dims(2), true);
}

void take(Inference& in) {
  require_dtype(in, 1, {DType::i64});
  const Term elements = flat(in.term(0));
  in.result(elements("index", OperandList{in.term(1)}), true);
}

void take_along_dim(Inference& in) {
  require_dtype(in, 1, {DType::i64});
  Term x = in.has(2) ? in.term(0) : flat(in.term(0));
  Term index = in.has(2) ? in.term(1) : flat(in.term(1));
  const int axis = in.has(2) ? in.axis(2) : 0;
  if (in.has(2)) require_rank(in, 1, x.rank(), x.rank());
  if (x.rank() > 0) {
    const Dims common = in.broadcast(spliced(x.dims(), axis, 1, {1}), spliced(index.dims(), axis, 1, {1}));
    x = x.expand(spliced(common, axis, 1, {x.dim(axis)}));
    index = index.expand(spliced(common, axis, 1, {index.dim(axis)}));
  }
  in.result(x("gather", axis, in.has(2) ? from_front(index, length_along(x, axis)) : index), true);
}

/// For each axis of the first operand, what indexes it. A mask stands for the coordinates of its true elements.
std::vector<std::optional<Term>> index_of_each_axis(Inference& in) {
  std::vector<std::optional<Term>> indices;
  for (const Operand& item : in.operand(1).as<OperandList>()) {
    const std::optional<Term> index =
        item.is<None>() ? std::nullopt : std::optional(in.builder().term(item.as<ValueId>()));
    const bool is_mask = index && (index->dtype() == DType::boolean || index->dtype() == DType::u8);
    const int first = static_cast<int>(indices.size());
    if (first + (is_mask ? index->rank() : 1) > in.rank(0)) invalid("too many indices for rank {}", in.rank(0));
    if (index && !is_mask && !index_dtypes.contains(index->dtype()))
      invalid("an index must be i32, i64 or a mask, not {}", name_of(index->dtype()));
    if (!is_mask) {
      indices.push_back(index);
      continue;
    }
    if (index->rank() == 0) invalid("a mask of rank 0 cannot index an axis");
    const Term coordinates = (*index)("nonzero");
    for (int axis = 0; axis < index->rank(); ++axis) {
      in.require_equal(index->dim(axis), in.dims(0)[first + axis], "a mask must match the axes that it covers");
      indices.emplace_back(coordinates("select", 1, axis));
    }
  }
  indices.resize(in.rank(0));
  return indices;
}

void index(Inference& in) { in.result(subscripted(in, in.term(0)), false); }

void masked_select(Inference& in) {
  require_dtype(in, 1, dtypes::boolean);
  const Dims dims = in.broadcast(in.dims(0), in.dims(1));
  const Term mask = flat(in.term(1).expand(dims));
  in.result(flat(in.term(0).expand(dims))("mask_select", mask), true);
}

/// A row of the weight, counted from the front.
Expr padding_row(Inference& in, int param) {
  const Expr rows = in.dims(1)[0];
  Expr row = in.constant(param) < 0 ? in.size(param) + rows : in.size(param);
  in.require_at_most(0, row, "`padding_idx` must be a row of the weight");
  in.require_at_most(row + 1, rows, "`padding_idx` must be a row of the weight");
  return row;
}

void embedding(Inference& in) {
  require_dtype(in, 0, index_dtypes);
  require_rank(in, 1, 2, 2);
  in.compute_in(in.dtype(1));
  const Term index = flat(in.term(0));
  Term rows = in.term(1)("index_select", 0, index);
  if (in.has(2)) {
    const Term padding = index("eq", padding_row(in, 2))("unsqueeze", 1);
    rows = where(padding, rows("detach"), rows);
  }
  in.result(rows.reshape(joined(in.dims(0), {rows.dim(1)})), true);
}

namespace bag {

enum Parameter : uint8_t { input, weight, offsets, mode, per_sample_weights, include_last_offset, padding_idx };

/// A mask with a row for each bag, of the `count` indices that `offsets` puts in it.
Term between_offsets(Inference& in, const Expr& count) {
  Builder& builder = in.builder();
  const Term given = in.term(offsets).to(DType::i64);
  builder.arange(1)("index_select", 0, given("slice", 0, 0, 1));  // The first must be 0.
  const Term edges = in.flag(include_last_offset) ? given : given("pad", OperandList{0, 1}, "constant", count);
  const Term column = builder.arange(count + 1)("index_select", 0, edges)("unsqueeze", 1);  // All must be in range.
  const Expr bags = edges.dim(0) - 1;
  const Term place = builder.arange(count);
  const Term after_start = place("ge", column("narrow", 0, 0, bags));
  return after_start("logical_and", place("lt", column("narrow", 0, 1, bags)));
}

/// Which indices count, with a row for each bag.
Term membership(Inference& in) {
  const Term index = in.term(input);
  if (in.has(offsets) != (index.rank() == 1)) invalid("`offsets` goes with an input of rank 1, and only with that");
  const Term members =
      in.has(offsets) ? between_offsets(in, index.dim(0)) : in.builder().full(index.dims(), true, DType::boolean);
  return in.has(padding_idx) ? members("logical_and", index("ne", padding_row(in, padding_idx))) : members;
}

void infer(Inference& in) {
  const std::string& combine = in.text(mode);
  if (combine != "sum" && combine != "mean" && combine != "max") invalid("there is no mode \"{}\"", combine);
  if (in.has(per_sample_weights) && combine != "sum") invalid("`per_sample_weights` needs the mode \"sum\"");
  const DType dtype = in.compute_in(in.dtype(weight));
  for (const int param : {input, offsets}) require_dtype(in, param, index_dtypes);
  require_dtype(in, per_sample_weights, {dtype});
  require_dims(in, per_sample_weights, in.dims(input));
  require_rank(in, input, 1, 2);
  require_rank(in, offsets, 1, 1);
  require_rank(in, weight, 2, 2);

  const Term members = membership(in)("unsqueeze", 2);
  const Term count = members("sum", 1);
  Term rows = in.term(input)("embedding", in.term(weight));
  if (in.has(per_sample_weights)) rows = rows * in.term(per_sample_weights)("unsqueeze", -1);
  if (combine == "max") {
    const Term candidates = where(members, rows, -HUGE_VAL);
    const Term never_empty = candidates("pad", OperandList{0, 0, 0, 1}, "constant", -HUGE_VAL);
    in.result(never_empty("max", 1)("masked_fill", count("eq", 0), 0), true);
    return;
  }
  const Term total = running_sum(where(members, rows, 0), 1);
  in.result(combine == "sum" ? total : total / count("clamp", 1), true);
}

}  // namespace bag
}  // namespace

void require_index_fits(Inference& in, int param, int free_axis) {
  constexpr int index = 2;
  if (product(in.dims(index)) == 0) return;  // PyTorch then looks no further.
  require_dtype(in, index, index_dtypes);
  const int rank = std::max(in.rank(param), 1);
  if (std::max(in.rank(index), 1) != rank) invalid("an index of rank {} does not fit rank {}", in.rank(index), rank);
  for (int axis = 0; axis < rank; ++axis)
    if (axis != free_axis)
      in.require_at_most(length_along(in.term(index), axis), length_along(in.term(param), axis),
                         "the index is larger than the tensor that it goes with");
}

Term subscripted(Inference& in, const Term& x) {
  const std::vector<std::optional<Term>> indices = index_of_each_axis(in);
  std::vector<int> indexed;
  std::vector<int> others;
  std::optional<Term> place;  // In the indexed axes, taken as one.
  Expr count = 1;
  Dims rest;
  for (int axis = 0; axis < x.rank(); ++axis) {
    (indices[axis] ? indexed : others).push_back(axis);
    if (!indices[axis]) {
      rest.push_back(x.dim(axis));
      continue;
    }
    const Term own = from_front(*indices[axis], x.dim(axis));
    place = place ? (*place * x.dim(axis)) + own : own;
    count = count * x.dim(axis);
  }
  if (!place) invalid("needs at least one index");

  // The indices' axes take the place of the indexed ones if those are neighbors, and else come first.
  const bool neighbors = indexed.back() - indexed.front() + 1 == std::ssize(indexed);
  const int at = neighbors ? indexed.front() : 0;
  others.insert(others.begin() + at, indexed.begin(), indexed.end());
  const Term merged = (neighbors ? x : x("permute", Operand::list(others))).reshape(spliced(rest, at, 0, {count}));
  return merged("index_select", at, flat(*place)).reshape(spliced(rest, at, 0, place->dims()));
}

std::vector<OpRecord> gathering() {
  const Traits with_out{.forms = out, .moves_data = true};
  return in_family(
      Family::indexing,
      {
          primitive("gather", {tensor(), constant("dim"), tensor("index")}, gather, with_out),
          formula("take", {tensor(), tensor("index")}, take, with_out),
          formula("take_along_dim", {tensor(), tensor("indices"), constant("dim") | None{}}, take_along_dim, with_out),
          formula("index", {tensor(), optional_tensors("indices")}, index,
                  {.torch = {.function = "torch.ops.aten.index", .method = false, .symbol = "{0}[{subscripts}]"}}),
          formula("masked_select", {tensor(), tensor("mask")}, masked_select),
          formula("embedding", {tensor(), tensor("weight"), constant("padding_idx") | None{}}, embedding,
                  {.torch = functional("embedding")}),
          formula(
              "embedding_bag",
              {tensor(), tensor("weight"), tensor("offsets") | None{}, text("mode") | "mean",
               tensor("per_sample_weights") | None{}, flag("include_last_offset"), constant("padding_idx") | None{}},
              bag::infer, {.dtypes = dtypes::floats, .torch = functional("embedding_bag")}),
      });
}

}  // namespace shapefuzz::ops
