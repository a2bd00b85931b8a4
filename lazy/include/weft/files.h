#pragma once

#include <weft/tensor.h>

#include <filesystem>
#include <map>
#include <string>

namespace weft {

/// How the arrays of a .npz file are kept: as numpy.savez does, or as numpy.savez_compressed.
enum class Compression : std::uint8_t { none, deflate };

/// Reads a NumPy .npy file onto the default device. One that is missing, damaged or of a type that weft
/// lacks is a FormatError.
Tensor load(const std::filesystem::path& path, SourceLine line = SourceLine::current());

/// Reads every tensor of a .safetensors or a .npz file onto the default device; or, given the .json index of
/// a sharded checkpoint, those of all its shards. A file that is missing, damaged or holds a type that weft
/// lacks is a FormatError, and a .npz that expands beyond reason a LimitError. A .safetensors file is mapped
/// for as long as any of its tensors is in use: meanwhile it may be removed, or replaced as save does, but
/// not changed in place.
std::map<std::string, Tensor> load_all(const std::filesystem::path& path,
                                       SourceLine line = SourceLine::current());

/// Evaluates `x` and writes it as a .npy file, under exactly that name. An existing file is replaced only
/// once the new one is whole. A failure to write is a FormatError; bf16, which .npy lacks, is a TypeError.
void save(const std::filesystem::path& path, TensorRef x);

/// Evaluates the tensors together and writes them in the same manner: as a .npz file if the path ends so, and
/// otherwise as .safetensors. A name that the format cannot hold, or a path that ends in .npy or .json, is a
/// ValueError.
void save(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
          SourceLine line = SourceLine::current());
/// The same with a choice of compression, which only a .npz file can have.
void save(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
          Compression compression, SourceLine line = SourceLine::current());

}  // namespace weft
