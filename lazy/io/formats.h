#pragma once

#include <weft/files.h>

#include "lazy/io/file.h"

// The file formats behind load, load_all and save. A writer checks the names and the types before it
// evaluates anything.
namespace weft::lazy {

/// Tensors by name.
using NamedTensors = std::map<std::string, Tensor>;

/// Reads one array, and leaves `input` after its last element.
Tensor read_npy(Input& input);
/// Writes a .npy file.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

/// Whether `file` begins as a zip archive does, and as no .safetensors file can.
bool is_zip(const InputFile& file);
/// Reads a zip archive of .npy files.
NamedTensors read_npz(InputFile& file);
/// Writes one.
void write_npz(const std::filesystem::path& path, const NamedTensors& tensors, Compression compression);

/// Reads or maps a .safetensors file.
NamedTensors read_safetensors(InputFile& file, Loading loading);
/// Writes one.
void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                       const Metadata& metadata);
/// Loads the .safetensors files in `folder` that a JSON `index` names, and gives the tensors that it lists.
NamedTensors read_shards(InputFile& index, const std::filesystem::path& folder, Loading loading);

}  // namespace weft::lazy
