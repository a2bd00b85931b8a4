#pragma once

#include <weft/tensor.h>

#include <filesystem>
#include <map>
#include <string>

namespace weft {

/// How the arrays of a .npz file are kept: as numpy.savez does, or as numpy.savez_compressed.
enum class Compression : std::uint8_t { none, deflate };

/// How load_all gets at the tensors of a .safetensors file.
enum class Loading : std::uint8_t {
  copy,  ///< It reads them, and is done with the file.
  /// It maps the file, for as long as any of its tensors is in use. That takes no time and no memory, but
  /// promises that nobody changes the file in place. It may be removed, or replaced as save does.
  map
};

/// The texts that a .safetensors file holds beside its tensors, by name.
using Metadata = std::map<std::string, std::string>;

/// Reads a NumPy .npy file onto the default device. One that is missing, damaged or of a type that weft
/// lacks is a FormatError.
Tensor load(const std::filesystem::path& path, SourceLine line = SourceLine::current());

/// Reads every tensor of a .safetensors or a .npz file onto the default device; or, given the .json index of
/// a sharded checkpoint, those of all its shards. A file that is missing, damaged or holds a type that weft
/// lacks is a FormatError, and one that does not fit in memory a LimitError.
std::map<std::string, Tensor> load_all(const std::filesystem::path& path,
                                       SourceLine line = SourceLine::current());
/// The same with a choice to map .safetensors files. A .npz file is read either way.
std::map<std::string, Tensor> load_all(const std::filesystem::path& path, Loading loading,
                                       SourceLine line = SourceLine::current());

/// Reads the metadata of a .safetensors file, and none of its tensors. It throws as load_all does.
Metadata load_metadata(const std::filesystem::path& path, SourceLine line = SourceLine::current());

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
/// The same with metadata in UTF-8, which only a .safetensors file can have.
void save(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
          const Metadata& metadata, SourceLine line = SourceLine::current());

}  // namespace weft
