#include "weights.h"

#include <functional>
#include <string>
#include <utility>

#include "common/checkpoint.h"

namespace vit {
namespace {

using namespace weft;

// Makes each module from the tensors under its name.
class Loader {
 public:
  Loader(std::filesystem::path path, Config config) : weights_(std::move(path)), config_(std::move(config)) {}

  [[nodiscard]] Model model() const {
    return {
        .embed = embeddings("vit.embeddings"),
        .layers = weights_.layers("vit.encoder.layer", config_.layers, std::bind_front(&Loader::layer, this)),
        .norm = norm("vit.layernorm"),
        .classifier = dense("classifier", config_.width, config_.labels.size())};
  }

 private:
  [[nodiscard]] Embeddings embeddings(const std::string& name) const {
    const int width = config_.width, patch = config_.patch_size, grid = config_.image_size / patch;
    return {.filters = weights_.at(name + ".patch_embeddings.projection.weight", {width, 3, patch, patch}),
            .bias = weights_.at(name + ".patch_embeddings.projection.bias", {width}),
            .class_token = weights_.at(name + ".cls_token", {1, 1, width}),
            .positions = weights_.at(name + ".position_embeddings", {1, 1 + Dim(grid) * grid, width}),
            .patch = patch,
            .grid = grid};
  }

  [[nodiscard]] Layer layer(const std::string& name) const {
    return {.norm_before = norm(name + ".layernorm_before"),
            .attend = self_attention(name + ".attention"),
            .norm_after = norm(name + ".layernorm_after"),
            .up = dense(name + ".intermediate.dense", config_.width, config_.inner_width),
            .down = dense(name + ".output.dense", config_.inner_width, config_.width)};
  }

  [[nodiscard]] SelfAttention self_attention(const std::string& name) const {
    const int width = config_.width;
    return {.query = dense(name + ".attention.query", width, width, config_.qkv_bias),
            .key = dense(name + ".attention.key", width, width, config_.qkv_bias),
            .value = dense(name + ".attention.value", width, width, config_.qkv_bias),
            .output = dense(name + ".output.dense", width, width),
            .heads = config_.heads};
  }

  [[nodiscard]] LayerNorm norm(const std::string& name) const {
    return {weights_.at(name + ".weight", {config_.width}), weights_.at(name + ".bias", {config_.width}),
            config_.epsilon};
  }

  [[nodiscard]] Linear dense(const std::string& name, Dim in, Dim out, bool has_bias = true) const {
    return {weights_.at(name + ".weight", {out, in}),
            has_bias ? std::optional(weights_.at(name + ".bias", {out})) : std::nullopt};
  }

  common::Checkpoint weights_;
  Config config_;
};

}  // namespace

Model load_model(const std::filesystem::path& path, const Config& config) {
  return Loader(path, config).model();
}

}  // namespace vit
