#include "weights.h"

#include <string>

#include "common/checkpoint.h"

namespace gpt2 {

Model load_model(const std::filesystem::path& path, const Config& config) {
  const common::Checkpoint weights(path);
  const int width = config.width;
  const auto dense = [&](const std::string& name, int in, int out) {
    return Linear{weights.at(name + ".weight", {in, out}), weights.at(name + ".bias", {out})};
  };
  const auto norm = [&](const std::string& name) {
    return LayerNorm{weights.at(name + ".weight", {width}), weights.at(name + ".bias", {width}),
                     config.epsilon};
  };
  const auto layer = [&](const std::string& name) {
    return Layer{.norm_before = norm(name + ".ln_1"),
                 .attend = {.qkv = dense(name + ".attn.c_attn", width, 3 * width),
                            .output = dense(name + ".attn.c_proj", width, width),
                            .heads = config.heads},
                 .norm_after = norm(name + ".ln_2"),
                 .up = dense(name + ".mlp.c_fc", width, config.inner_width),
                 .down = dense(name + ".mlp.c_proj", config.inner_width, width)};
  };
  // A GPT2LMHeadModel holds a GPT2Model under this name.
  const std::string root = weights.has_prefix("transformer.") ? "transformer." : "";
  return {.embeddings = weights.at(root + "wte.weight", {config.vocabulary, width}),
          .positions = weights.at(root + "wpe.weight", {config.context, width}),
          .layers = weights.layers(root + "h", config.layers, layer),
          .norm = norm(root + "ln_f")};
}

}  // namespace gpt2
