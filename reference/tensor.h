// The reference's tensors: strided views of shared storage, as PyTorch's are.
#pragma once

#include <memory>

#include "reference/element.h"

namespace shapefuzz::reference {

struct Storage {
  Elements elements;
  /// The storages, this one included, that PyTorch may or may not have made one: `x` and `x.reshape(...)`, say.
  std::shared_ptr<std::vector<std::weak_ptr<Storage>>> kin;
  DType dtype = DType::f32;
  bool layout_is_certain = true;  ///< PyTorch's strides for this storage are the same as ours.
};

/// A Python scalar is held as a tensor of rank 0.
struct Tensor {
  DType dtype = DType::f32;
  Layout layout;
  std::shared_ptr<Storage> storage;

  static Tensor dense(DType dtype, Shape shape, Elements elements);

  const Shape& shape() const { return layout.shape; }
  /// In row-major order.
  Elements elements() const;
  /// Whatever may share this storage without being known to becomes undefined.
  void assign(const Elements& elements) const;
  Tensor broadcast_to(const Shape& target) const;
  /// With the axes in `order`.
  Tensor permuted(const std::vector<int>& order) const;
};

/// Records that PyTorch may have put `a` and `b` in the same memory.
void entangle(const Tensor& a, const Tensor& b);

/// Tensors that shared storage still do.
std::vector<Tensor> import_all(std::span<const Datum> data);

}  // namespace shapefuzz::reference
