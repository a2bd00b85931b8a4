#include "config.h"

#include <fmt/core.h>

#include <limits>

#include "common/settings.h"

namespace gpt2 {

Config read_config(const std::filesystem::path& path) {
  constexpr int widening = 4;
  const common::Settings settings(path);
  settings.expect("model_type", "gpt2");
  settings.expect("activation_function", "gelu_new");
  settings.expect("scale_attn_weights", true);
  settings.expect("scale_attn_by_inverse_layer_idx", false);
  settings.expect("tie_word_embeddings", true);
  const int vocabulary = settings.size("vocab_size");
  const int width = settings.integer("n_embd", 1, std::numeric_limits<int>::max() / widening);
  const Config config{.vocabulary = vocabulary,
                      .context = settings.integer("n_positions", 2, std::numeric_limits<int>::max()),
                      .width = width,
                      .inner_width = settings.has("n_inner") ? settings.size("n_inner") : widening * width,
                      .layers = settings.size("n_layer"),
                      .heads = settings.size("n_head"),
                      .epsilon = settings.positive("layer_norm_epsilon"),
                      .begin_token = settings.integer("bos_token_id", 0, vocabulary - 1),
                      .end_token = settings.integer("eos_token_id", 0, vocabulary - 1)};
  if (width % config.heads != 0) settings.reject("n_head", fmt::format("a divisor of n_embd, {}", width));
  return config;
}

}  // namespace gpt2
