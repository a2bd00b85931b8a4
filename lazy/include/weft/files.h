#pragma once

#include <weft/tensor.h>

#include <filesystem>
#include <map>
#include <string>

namespace weft {

/// Reads a NumPy .npy file onto the default device. One that is missing, damaged or of a type that weft
/// lacks is a FormatError.
Tensor load(const std::filesystem::path& path, SourceLine line = SourceLine::current());

/// Reads every tensor of a .safetensors file onto the default device. One that is missing, damaged or holds a
/// type that weft lacks is a FormatError. The file is mapped for as long as any of its tensors is in use:
/// meanwhile it may be removed, or replaced as save does, but not changed in place.
std::map<std::string, Tensor> load_all(const std::filesystem::path& path,
                                       SourceLine line = SourceLine::current());

/// Evaluates `x` and writes it as a .npy file, under exactly that name. An existing file is replaced only
/// once the new one is whole. A failure to write is a FormatError; bf16, which .npy lacks, is a TypeError.
void save(const std::filesystem::path& path, TensorRef x);

/// Evaluates the tensors together and writes them as a .safetensors file, in the same manner. A name that
/// is not UTF-8 or is "__metadata__", or a path that ends in .npy or .npz, is a ValueError.
void save(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
          SourceLine line = SourceLine::current());

}  // namespace weft
