// Tensors that PyTorch source loads from files: one safetensors file each, in the folder `tensors` beside the source.
#pragma once

#include "ir/files.h"
#include "ir/torch/source.h"

namespace shapefuzz::torch {

/// Whether a literal for it would be too long.
bool is_worth_storing(const HostTensor& tensor);
/// Python for a contiguous tensor with the elements of `tensor`, which joins `stored`.
std::string spell_load(const HostTensor& tensor, Stored& stored);
/// Puts the function that `spell_load` calls before the text, if that needs it.
void define_loader(Source& source);

/// For source that lies in `folder`. Files that are already there are not written again.
void save_stored(const Stored& stored, const std::filesystem::path& folder);
void save_source(const Source& source, const std::filesystem::path& path);

/// Holds the files for a series of sources, such as a reduction's candidates, which share most of their tensors.
class TensorShelf {
 public:
  /// The `__file__` under which a source finds `stored`, or empty if that is. Files that no recent source used go.
  std::filesystem::path stock(const Stored& stored);

 private:
  std::unique_ptr<ScratchDir> folder_;
  std::map<std::string, int> last_use_;
  int sources_ = 0;
};

}  // namespace shapefuzz::torch
