// What the records of the structural and neural-network ops share: checks on operands, and formulas on shapes.
#pragma once

#include "ir/ops/formula.h"

namespace shapefuzz::ops::structure {

/// The parts of a record that most ops leave as they are.
struct Traits {
  DTypeSet dtypes = dtypes::all;
  Forms forms = plain;
  bool moves_data = false;
  TorchSpellings torch{};
};

OpRecord primitive(std::string_view name, std::vector<Param> params, void (*infer)(Inference&), Traits traits = {});
OpRecord formula(std::string_view name, std::vector<Param> params, void (*infer)(Inference&), Traits traits = {});
std::vector<OpRecord> in_family(Family family, std::vector<OpRecord> records);

inline constexpr DTypeSet index_dtypes{DType::i32, DType::i64};

/// These name the parameter in their errors. An operand that is `none` passes.
void require_dtype(const Inference& in, int param, DTypeSet allowed);
void require_rank(const Inference& in, int param, int least, int most);
void require_dims(Inference& in, int param, const Dims& dims);
void require_list(const Inference& in, int param);
/// `count` integers, from one for all or a list, each at least `least`.
Dims per_axis(Inference& in, int param, int count, int64_t least);
/// Of a `varied` operand: the items of a list, or `count` times anything else.
OperandList items(const Inference& in, int param, size_t count);
/// Of a `varied` operand that must be an integer or a list of them.
Dims integers(const Inference& in, int param);

/// `dims` with the `count` from `first` on replaced by `inserted`.
Dims spliced(Dims dims, int first, int count, const Dims& inserted);
Dims joined(Dims front, const Dims& back);
Dims leading(const Dims& dims, int count);
Dims trailing(const Dims& dims, int count);
/// Of `axis`, where a tensor of rank 0 counts as a vector of one element.
Expr length_along(const Term& x, int axis);

Term flat(const Term& x);
/// The vector laid along one axis of a tensor of `rank`.
Term along(const Term& vector, int axis, int rank);
/// Like `x`, with each element's row-major position for its value. An op that moves data says, when applied to this,
/// which elements it picks.
Term positions(const Term& x);
/// `x` after `scatter` or `scatter_add` of `values`, a number or a tensor that broadcasts, at `places` in row-major
/// order.
Term scattered(std::string_view op, const Term& x, const Term& places, const Operand& values);
/// An index counted from the front, which an index past either end does not survive.
Term from_front(const Term& index, const Expr& length);
/// A sum whose partial results may be kept in the dtype, where `sum` keeps those of the half types in f32.
Term running_sum(const Term& terms, int axis);

}  // namespace shapefuzz::ops::structure
