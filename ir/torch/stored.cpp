#include "ir/torch/stored.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/text/safetensors.h"

namespace shapefuzz::torch {
namespace {

namespace fs = std::filesystem;

constexpr int64_t max_literal_elements = 4096;

constexpr std::string_view loader = R"python(import pathlib

def load(name, shape, dtype):
    data = bytearray((pathlib.Path(__file__).parent / "tensors" / f"{name}.safetensors").read_bytes())
    return torch.frombuffer(data, dtype=dtype, offset=8 + int.from_bytes(data[:8], "little")).view(shape).clone()

)python";

fs::path file_of(const std::string& name, const fs::path& folder) {
  return folder / "tensors" / (name + ".safetensors");
}

}  // namespace

bool is_worth_storing(const HostTensor& tensor) {
  if (tensor.layout.count() <= max_literal_elements) return false;
  const Bytes bytes = tensor.packed();
  const bool is_uniform = std::equal(bytes.begin() + info(tensor.dtype).bytes, bytes.end(), bytes.begin());
  return !is_uniform;
}

std::string spell_load(const HostTensor& tensor, Stored& stored) {
  const Bytes bytes = tensor.packed();
  const size_t hash = std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  const std::string name = fmt::format("{}-{}-{:016x}", name_of(tensor.dtype), fmt::join(tensor.shape(), "x"), hash);
  stored.emplace(name, tensor);
  return fmt::format("load(\"{}\", [{}], {})", name, fmt::join(tensor.shape(), ", "), dtype_literal(tensor.dtype));
}

void define_loader(Source& source) {
  if (source.stored.empty()) return;
  source.text.insert(0, loader);
  source.node_of_line.insert(source.node_of_line.begin(), std::ranges::count(loader, '\n'), -1);
}

void save_stored(const Stored& stored, const fs::path& folder) {
  for (const auto& [name, tensor] : stored)
    if (!fs::exists(file_of(name, folder))) save_safetensors({{name, tensor}}, file_of(name, folder));
}

void save_source(const Source& source, const fs::path& path) {
  save_stored(source.stored, path.parent_path());
  write_file(path, source.text);
}

fs::path TensorShelf::stock(const Stored& stored) {
  constexpr int sources_remembered = 8;
  if (stored.empty()) return {};
  if (!folder_) folder_ = std::make_unique<ScratchDir>();
  ++sources_;
  for (const auto& entry : stored) last_use_[entry.first] = sources_;
  std::erase_if(last_use_, [&](const auto& use) {
    return use.second <= sources_ - sources_remembered && fs::remove(file_of(use.first, folder_->path()));
  });
  save_stored(stored, folder_->path());
  return folder_->path() / "case.py";
}

}  // namespace shapefuzz::torch
