#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model.h"

// A file that does not fit is a weft::FormatError, ShapeError, TypeError or ValueError that names it. Floats
// of any type become f32, and must then be finite.
namespace transducer {

/// The model in a .safetensors file, of any sizes, under the names of its PyTorch state_dict.
Model load_model(const std::filesystem::path& path);

/// The [frames, features] in a .npy file.
weft::Tensor load_features(const std::filesystem::path& path, const Model& model);

/// The text of each of the model's tokens, from a file with one on each line.
std::vector<std::string> load_tokens(const std::filesystem::path& path, const Model& model);

}  // namespace transducer
