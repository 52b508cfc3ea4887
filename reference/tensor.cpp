#include "reference/tensor.h"

#include <algorithm>
#include <map>

namespace shapefuzz::reference {

Tensor Tensor::dense(DType dtype, Shape shape, Elements elements) {
  return {dtype, Layout::row_major(std::move(shape)),
          std::make_shared<Storage>(Storage{.elements = std::move(elements), .kin = {}, .dtype = dtype})};
}

Elements Tensor::elements() const {
  Elements gathered(layout.count());
  Element* next = gathered.data();
  const Element* stored = storage->elements.data();
  layout.for_each_position([&](int64_t position) { *next++ = stored[position]; });
  return gathered;
}

void Tensor::assign(const Elements& elements) const {
  auto next = elements.begin();
  layout.for_each_position([&](int64_t position) { storage->elements[position] = *next++; });
  if (!storage->kin || elements.empty()) return;
  for (const std::weak_ptr<Storage>& relative : *storage->kin)
    if (const auto other = relative.lock(); other && other != storage)
      std::ranges::fill(other->elements, Element::anything(other->dtype));
}

Tensor Tensor::broadcast_to(const Shape& target) const {
  Tensor result{dtype, {target, Shape(target.size()), layout.offset}, storage};
  const size_t added = target.size() - shape().size();
  for (size_t axis = 0; axis < shape().size(); ++axis)
    if (shape()[axis] == target[added + axis]) result.layout.strides[added + axis] = layout.strides[axis];
  return result;
}

Tensor Tensor::permuted(const std::vector<int>& order) const {
  Tensor result = *this;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    result.layout.shape[axis] = layout.shape[order[axis]];
    result.layout.strides[axis] = layout.strides[order[axis]];
  }
  return result;
}

void entangle(const Tensor& a, const Tensor& b) {
  for (const auto& storage : {a.storage, b.storage})
    if (!storage->kin) storage->kin = std::make_shared<std::vector<std::weak_ptr<Storage>>>(1, storage);
  const auto family = a.storage->kin;
  const auto joining = b.storage->kin;
  if (family == joining) return;
  for (const std::weak_ptr<Storage>& relative : *joining) {
    if (const auto storage = relative.lock()) {
      storage->kin = family;
      family->push_back(storage);
    }
  }
}

std::vector<Tensor> import_all(std::span<const Datum> data) {
  std::vector<Tensor> tensors;
  std::map<const Bytes*, std::shared_ptr<Storage>> storages;
  for (const Datum& datum : data) {
    const auto* host = std::get_if<HostTensor>(&datum);
    if (host == nullptr) {
      const auto& number = std::get<Number>(datum);
      tensors.push_back(Tensor::dense(number.dtype(), {}, {Element::exactly(number)}));
      continue;
    }
    std::shared_ptr<Storage>& storage = storages[host->storage.get()];
    if (!storage) {
      Elements elements(host->storage->size() / info(host->dtype).bytes);
      for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = Element::exactly(host->load(i));
      storage = Tensor::dense(host->dtype, {}, std::move(elements)).storage;
    }
    tensors.push_back({host->dtype, host->layout, storage});
  }
  return tensors;
}

}  // namespace shapefuzz::reference
