#include "weights.h"

#include <fmt/core.h>

#include <map>
#include <sstream>
#include <string>
#include <utility>

#include "file.h"

namespace vit {
namespace {

using namespace weft;

std::string text_of(const auto& printable) { return (std::ostringstream() << printable).str(); }

// Makes each module from the tensors under its name.
class Loader {
 public:
  Loader(std::filesystem::path path, Config config)
      : path_(std::move(path)), config_(std::move(config)), tensors_(load_all(path_)) {}

  [[nodiscard]] Model model() const {
    return {.embed = embeddings("vit.embeddings"),
            .layers = layers("vit.encoder.layer"),
            .norm = norm("vit.layernorm"),
            .classifier = dense("classifier", config_.width, config_.labels.size())};
  }

 private:
  [[nodiscard]] Embeddings embeddings(const std::string& name) const {
    const int width = config_.width, patch = config_.patch_size, grid = config_.image_size / patch;
    return {.filters = at(name + ".patch_embeddings.projection.weight", {width, 3, patch, patch}),
            .bias = at(name + ".patch_embeddings.projection.bias", {width}),
            .class_token = at(name + ".cls_token", {1, 1, width}),
            .positions = at(name + ".position_embeddings", {1, 1 + Dim(grid) * grid, width}),
            .patch = patch,
            .grid = grid};
  }

  [[nodiscard]] std::vector<Layer> layers(const std::string& name) const {
    std::vector<Layer> layers;
    while (std::ssize(layers) < config_.layers) {
      layers.push_back(layer(fmt::format("{}.{}", name, layers.size())));
    }
    if (tensors_.contains(fmt::format("{}.{}.output.dense.weight", name, layers.size()))) {
      throw BadFile(path_, fmt::format("it has more layers than the configuration's {}", layers.size()));
    }
    return layers;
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
    return {at(name + ".weight", {config_.width}), at(name + ".bias", {config_.width}), config_.epsilon};
  }

  [[nodiscard]] Linear dense(const std::string& name, Dim in, Dim out, bool has_bias = true) const {
    return {at(name + ".weight", {out, in}),
            has_bias ? std::optional(at(name + ".bias", {out})) : std::nullopt};
  }

  [[nodiscard]] Tensor at(const std::string& key, const Shape& shape) const {
    if (!tensors_.contains(key)) throw BadFile(path_, fmt::format("the tensor \"{}\" is missing", key));
    const Tensor& stored = tensors_.at(key);
    if (stored.shape() != shape) {
      throw BadFile(path_, fmt::format("\"{}\" has the shape {}, but the configuration calls for {}", key,
                                       text_of(stored.shape()), text_of(shape)));
    }
    switch (stored.dtype()) {
      case f32:
        return stored;
      case f16:
      case bf16:
      case f64:
        // Converted on the host, so that loading compiles nothing.
        return tensor(stored.to_vector<float>(), shape);
      default:
        throw BadFile(path_, fmt::format("\"{}\" holds {}, not floats", key, text_of(stored.dtype())));
    }
  }

  std::filesystem::path path_;
  Config config_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace

Model load_model(const std::filesystem::path& path, const Config& config) {
  return Loader(path, config).model();
}

}  // namespace vit
