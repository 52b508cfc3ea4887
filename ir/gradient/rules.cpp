#include "ir/gradient/rules.h"

namespace shapefuzz::gradient {

Term Backward::term(int param) const {
  return is_tensor(param) ? builder_->term(operand(param).as<ValueId>())
                          : builder_->full({}, operand(param), DType::f64);
}

void Backward::give(ValueId id, const Term& gradient) const {
  const Type& type = graph()[id].type;
  const int added = gradient.rank() - type.rank();
  OperandList axes;
  for (int axis = 0; axis < gradient.rank(); ++axis)
    if (axis < added || (type.dims[axis - added] == 1 && gradient.dim(axis) != 1)) axes.emplace_back(axis);
  const Term summed = axes.empty() ? gradient : gradient("sum", axes, true);
  const Term shaped = added > 0 ? summed.reshape({summed.dims().begin() + added, summed.dims().end()}) : summed;
  sink_(id, shaped.expand(type.dims).to(type.dtype));
}

Rule partials(std::vector<Partial> each) {
  return [each = std::move(each)](const Backward& op) {
    for (int param = 0; param < std::ssize(each); ++param)
      if (each[param] != nullptr && op.wants(param)) op.give(param, each[param](op));
  };
}

Term loosely_where_finite(const Term& gradient, const Term& operand) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Term loose = loosely(gradient);
  const Term finite = (loose + (operand * 0))("isfinite");
  const Term least = where(finite, loose, -infinity);
  return least("either", where(finite, loose, infinity));
}

Term zeros_like(const Term& model) { return model.builder().full(model.dims(), 0, model.dtype()); }

Term positions(Builder& builder, const Dims& dims) { return builder.arange(product(dims)).reshape(dims); }

Term flat(const Term& tensor) { return tensor.reshape({product(tensor.dims())}); }

}  // namespace shapefuzz::gradient
