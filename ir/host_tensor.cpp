#include "ir/host_tensor.h"

#include <bit>
#include <cstring>
#include <map>

#include "ir/error.h"
#include "ir/limits.h"

namespace shapefuzz {
namespace {

template <class T>
T read(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

template <class T>
void write(std::byte* address, T value) {
  std::memcpy(address, &value, sizeof(T));
}

constexpr unsigned bf16_shift = 16;  // bf16 is the upper half of f32.

}  // namespace

DType Number::dtype() const { return std::array{DType::boolean, DType::i64, DType::f64}[index()]; }

double Number::real() const { return dtype() == DType::f64 ? std::get<double>(*this) : static_cast<double>(integer()); }

int64_t Number::integer() const {
  return dtype() == DType::boolean ? static_cast<int64_t>(std::get<bool>(*this)) : std::get<int64_t>(*this);
}

HostTensor HostTensor::zeros(DType dtype, Layout layout) {
  const int64_t extent = layout.extent();
  if (extent > limits::tensor_elements) invalid("a storage is past the limit of {} elements", limits::tensor_elements);
  return {dtype, std::move(layout), std::make_shared<Bytes>(extent * info(dtype).bytes)};
}

HostTensor HostTensor::from(DType dtype, Shape shape, const std::vector<Number>& elements) {
  HostTensor tensor = zeros(dtype, Layout::row_major(std::move(shape)));
  tensor.assign(elements);
  return tensor;
}

Number HostTensor::load(int64_t position) const {
  const std::byte* address = storage->data() + (position * info(dtype).bytes);
  switch (dtype) {
    case DType::boolean: return read<uint8_t>(address) != 0;
    case DType::u8: return int64_t{read<uint8_t>(address)};
    case DType::i8: return int64_t{read<int8_t>(address)};
    case DType::i16: return int64_t{read<int16_t>(address)};
    case DType::i32: return int64_t{read<int32_t>(address)};
    case DType::i64: return read<int64_t>(address);
    case DType::f16: return static_cast<double>(read<_Float16>(address));
    case DType::bf16: return double{std::bit_cast<float>(uint32_t{read<uint16_t>(address)} << bf16_shift)};
    case DType::f32: return double{read<float>(address)};
    case DType::f64: return read<double>(address);
  }
  return {};
}

void HostTensor::store(int64_t position, Number value) const {
  std::byte* address = storage->data() + (position * info(dtype).bytes);
  // PyTorch, too, narrows to the half types by way of f32.
  const auto single = [&] { return static_cast<float>(round_to(dtype, static_cast<float>(value.real()))); };
  switch (dtype) {
    case DType::boolean: write(address, value.real() != 0); break;
    case DType::u8:
    case DType::i8: write(address, static_cast<uint8_t>(value.integer())); break;
    case DType::i16: write(address, static_cast<int16_t>(value.integer())); break;
    case DType::i32: write(address, static_cast<int32_t>(value.integer())); break;
    case DType::i64: write(address, value.integer()); break;
    case DType::f16: write(address, static_cast<_Float16>(single())); break;
    case DType::bf16: write(address, static_cast<uint16_t>(std::bit_cast<uint32_t>(single()) >> bf16_shift)); break;
    case DType::f32: write(address, single()); break;
    case DType::f64: write(address, value.real()); break;
  }
}

std::vector<Number> HostTensor::elements() const {
  std::vector<Number> elements;
  elements.reserve(layout.count());
  layout.for_each_position([&](int64_t position) { elements.push_back(load(position)); });
  return elements;
}

void HostTensor::assign(const std::vector<Number>& elements) const {
  auto next = elements.begin();
  layout.for_each_position([&](int64_t position) { store(position, *next++); });
}

Bytes HostTensor::packed() const {
  const int64_t width = info(dtype).bytes;
  Bytes bytes(layout.count() * width);
  if (bytes.empty()) return bytes;
  std::byte* next = bytes.data();
  const auto copy = [&](int64_t position, int64_t count) {
    next = std::copy_n(storage->data() + (position * width), count * width, next);
  };
  if (layout.is_contiguous())
    copy(layout.offset, layout.count());
  else
    layout.for_each_position([&](int64_t position) { copy(position, 1); });
  return bytes;
}

std::vector<Datum> deep_copy(std::vector<Datum> data) {
  std::map<std::shared_ptr<Bytes>, std::shared_ptr<Bytes>> copies;
  for (Datum& datum : data) {
    if (auto* tensor = std::get_if<HostTensor>(&datum)) {
      std::shared_ptr<Bytes>& copy = copies[tensor->storage];
      if (!copy) copy = std::make_shared<Bytes>(*tensor->storage);
      tensor->storage = copy;
    }
  }
  return data;
}

}  // namespace shapefuzz
