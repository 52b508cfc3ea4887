// Concrete values, as they pass into and out of a program.
#pragma once

#include <cstddef>
#include <memory>
#include <variant>
#include <vector>

#include "ir/dtype.h"
#include "ir/shape.h"

namespace shapefuzz {

/// A Python scalar, or one element of a tensor.
struct Number : std::variant<bool, int64_t, double> {
  using variant::variant;

  /// `bool`, `i64` or `f64`.
  DType dtype() const;
  double real() const;
  /// Not for a float.
  int64_t integer() const;
};

using Bytes = std::vector<std::byte>;

/// Copies share the storage, as views do.
struct HostTensor {
  DType dtype = DType::f32;
  Layout layout;
  std::shared_ptr<Bytes> storage;

  static HostTensor zeros(DType dtype, Layout layout);
  static HostTensor from(DType dtype, Shape shape, const std::vector<Number>& elements);

  const Shape& shape() const { return layout.shape; }
  /// `position` counts elements from the start of the storage.
  Number load(int64_t position) const;
  /// Rounds to a float dtype and wraps to an integer one.
  void store(int64_t position, Number value) const;
  /// In row-major order.
  std::vector<Number> elements() const;
  void assign(const std::vector<Number>& elements) const;
  /// The elements' bytes, in row-major order.
  Bytes packed() const;
};

using Datum = std::variant<HostTensor, Number>;

/// Copies the storages too. Tensors that shared one still do.
std::vector<Datum> deep_copy(std::vector<Datum> data);

}  // namespace shapefuzz
