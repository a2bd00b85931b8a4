#pragma once

#include <filesystem>

#include "config.h"
#include "model.h"

namespace gpt2 {

/// The model in a .safetensors file of transformers' GPT2LMHeadModel or GPT2Model, in f32. A tensor that is
/// missing, or that does not fit `config`, is a BadFile.
Model load_model(const std::filesystem::path& path, const Config& config);

}  // namespace gpt2
