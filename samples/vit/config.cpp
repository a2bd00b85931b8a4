#include "config.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/settings.h"

namespace vit {

using common::Settings;

Config read_config(const std::filesystem::path& path) {
  const Settings settings(path);
  settings.expect("model_type", "vit");
  settings.expect("hidden_act", "gelu");
  settings.expect("num_channels", 3);
  Config config{.image_size = settings.size("image_size"),
                .patch_size = settings.size("patch_size"),
                .width = settings.size("hidden_size"),
                .inner_width = settings.size("intermediate_size"),
                .layers = settings.size("num_hidden_layers"),
                .heads = settings.size("num_attention_heads"),
                .qkv_bias = settings.flag("qkv_bias", true),
                .epsilon = settings.positive("layer_norm_eps"),
                .labels = settings.names("id2label")};
  if (config.width % config.heads != 0) {
    settings.reject("num_attention_heads", fmt::format("a divisor of the hidden size, {}", config.width));
  }
  if (config.image_size < config.patch_size) {
    settings.reject("image_size", fmt::format("at least the patch size, {}", config.patch_size));
  }
  return config;
}

Normalization read_normalization(const std::filesystem::path& path) {
  constexpr int bilinear = 2;  // Pillow's number for that filter.
  const Settings settings(path);
  for (const char* step : {"do_resize", "do_rescale", "do_normalize"}) settings.expect(step, true);
  settings.expect("resample", bilinear);
  settings.expect("rescale_factor", 1.0 / 255);
  const Normalization normalization{settings.per_channel("image_mean"), settings.per_channel("image_std")};
  if (std::ranges::min(normalization.deviation) <= 0) settings.reject("image_std", "above 0");
  return normalization;
}

}  // namespace vit
