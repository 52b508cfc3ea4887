// The safetensors format: the header's length as 8 bytes, a JSON header, then the tensors' bytes.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ir/host_tensor.h"

namespace shapefuzz {

void save_safetensors(const std::map<std::string, HostTensor>& tensors, const std::filesystem::path& path);

/// Throws InvalidProgram unless the file holds a tensor of this dtype and shape under `key`.
HostTensor load_safetensor(const std::filesystem::path& path, const std::string& key, DType dtype, const Shape& shape);

}  // namespace shapefuzz
