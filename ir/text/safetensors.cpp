#include "ir/text/safetensors.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "ir/error.h"
#include "ir/files.h"

namespace shapefuzz {
namespace {

using nlohmann::json;

constexpr uint64_t max_header_bytes = 100'000'000;  // The format's own limit.

std::string dtype_code(DType dtype) {
  std::string code(name_of(dtype));
  std::ranges::transform(code, code.begin(), [](char c) { return static_cast<char>(std::toupper(c)); });
  return code;
}

}  // namespace

void save_safetensors(const std::map<std::string, HostTensor>& tensors, const std::filesystem::path& path) {
  json header;
  std::string data;
  for (const auto& [key, tensor] : tensors) {
    const Bytes bytes = tensor.packed();
    header[key] = {{"dtype", dtype_code(tensor.dtype)},
                   {"shape", tensor.shape()},
                   {"data_offsets", {data.size(), data.size() + bytes.size()}}};
    data.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  const std::string text = header.dump();
  const uint64_t length = text.size();
  write_file(path, std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + data);
}

HostTensor load_safetensor(const std::filesystem::path& path, const std::string& key, DType dtype, const Shape& shape) {
  std::ifstream file(path, std::ios::binary);
  if (!file) invalid("cannot open {}", path.string());
  const auto read = [&](void* into, size_t count) {
    if (!file.read(static_cast<char*>(into), static_cast<std::streamsize>(count)))
      invalid("{} is cut short", path.string());
  };
  uint64_t length = 0;
  read(&length, sizeof length);
  if (length > max_header_bytes) invalid("{} is not a safetensors file", path.string());
  std::string header(length, '\0');
  read(header.data(), length);
  try {
    const json entry = json::parse(header).at(key);
    if (entry.at("dtype") != dtype_code(dtype) || entry.at("shape") != json(shape))
      invalid("{} holds \"{}\" as {}{}, not {}{}", path.string(), key, entry.at("dtype").get<std::string>(),
              entry.at("shape").dump(), dtype_code(dtype), json(shape).dump());
    HostTensor tensor = HostTensor::zeros(dtype, Layout::row_major(shape));
    const auto [begin, end] = entry.at("data_offsets").get<std::pair<int64_t, uint64_t>>();
    if (begin < 0 || end - begin != tensor.storage->size())
      invalid("{} gives \"{}\" the wrong length", path.string(), key);
    file.seekg(begin, std::ios::cur);
    read(tensor.storage->data(), tensor.storage->size());
    return tensor;
  } catch (const json::exception& error) {
    invalid("{}: {}", path.string(), error.what());
  }
}

}  // namespace shapefuzz
