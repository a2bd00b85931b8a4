#pragma once

#include <weft/tensor.h>

#include <filesystem>

namespace weft {

/// Reads a NumPy .npy file onto the default device. One that is missing, damaged or of a type that weft
/// lacks is a FormatError.
Tensor load(const std::filesystem::path& path, SourceLine line = SourceLine::current());

/// Evaluates `x` and writes it as a .npy file, under exactly that name. An existing file is replaced only
/// once the new one is whole. A failure to write is a FormatError; bf16, which .npy lacks, is a TypeError.
void save(const std::filesystem::path& path, TensorRef x);

}  // namespace weft
