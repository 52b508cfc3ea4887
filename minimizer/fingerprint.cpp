#include "minimizer/fingerprint.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/text/text.h"

namespace shapefuzz::minimizer {
namespace {

Fingerprint hash(const Bytes& bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

Fingerprint Fingerprinter::of_elements(const HostTensor& tensor) {
  constexpr int64_t max_small = 4096;
  if (tensor.layout.count() <= max_small) return hash(tensor.packed());
  const auto [entry, is_new] = large_.try_emplace(tensor.storage);
  if (is_new) entry->second = hash(*tensor.storage);
  return entry->second;
}

Fingerprint Fingerprinter::operator()(const Case& test) {
  std::string text = fmt::format("{}{} {}", print_graph(test.graph), test.state.size(), test.grad_enabled);
  const auto out = std::back_inserter(text);
  for (const auto& [key, value] : test.options) fmt::format_to(out, "\n{}={}", key, value);
  const auto add = [&](const std::vector<Datum>& data) {
    std::map<const Bytes*, size_t> storages;
    for (const Datum& datum : data) {
      if (const auto* tensor = std::get_if<HostTensor>(&datum))
        fmt::format_to(out, "\n{} / {} + {} in {}: {}", fmt::join(tensor->shape(), " "),
                       fmt::join(tensor->layout.strides, " "), tensor->layout.offset,
                       storages.try_emplace(tensor->storage.get(), storages.size()).first->second,
                       of_elements(*tensor));
      else
        text += "\n" + print_number(std::get<Number>(datum), std::get<Number>(datum).dtype());
    }
    text += "\n";
  };
  add(test.state);
  std::ranges::for_each(test.calls, add);
  return std::hash<std::string>()(text);
}

}  // namespace shapefuzz::minimizer
