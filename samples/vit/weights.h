#pragma once

#include <filesystem>

#include "config.h"
#include "model.h"

namespace vit {

/// The model in a .safetensors file of transformers' ViTForImageClassification, in f32. A tensor that is
/// missing, or that does not fit `config`, is a BadFile.
Model load_model(const std::filesystem::path& path, const Config& config);

}  // namespace vit
