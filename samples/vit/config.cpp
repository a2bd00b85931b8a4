#include "config.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "file.h"

namespace vit {
namespace {

using nlohmann::json;

bool is_positive(const json& value) { return value.is_number() && value > 0; }

// The object in a JSON file. Each getter checks its value, and an error names the file and the key.
class Settings {
 public:
  explicit Settings(std::filesystem::path path) : path_(std::move(path)) {
    try {
      object_ = json::parse(read_file(path_));
    } catch (const json::exception& error) {
      throw BadFile(path_, fmt::format("this is not JSON: {}", error.what()));
    }
    if (!object_.is_object()) throw BadFile(path_, "this is JSON, but not an object");
  }

  [[nodiscard]] int size(const std::string& key) const {
    const json& value = at(key);
    if (!value.is_number_integer() || value < 1 || value > max_size) {
      reject(key, fmt::format("an integer from 1 to {}", max_size));
    }
    return value.get<int>();
  }

  [[nodiscard]] double positive(const std::string& key) const {
    if (!is_positive(at(key))) reject(key, "a number above 0");
    return at(key).get<double>();
  }

  [[nodiscard]] bool flag(const std::string& key, bool if_absent) const {
    if (!object_.contains(key)) return if_absent;
    if (!at(key).is_boolean()) reject(key, "true or false");
    return at(key).get<bool>();
  }

  [[nodiscard]] std::array<float, 3> per_channel(const std::string& key) const {
    const json& value = at(key);
    if (!value.is_array() || value.size() != 3 || !std::ranges::all_of(value, &json::is_number)) {
      reject(key, "a list of 3 numbers");
    }
    return value.get<std::array<float, 3>>();
  }

  // The strings of an object whose keys count up from "0".
  [[nodiscard]] std::vector<std::string> names(const std::string& key) const {
    const json& value = at(key);
    std::vector<std::string> names(std::max<std::size_t>(value.size(), 1));
    for (std::size_t i = 0; i < names.size(); ++i) {
      const auto name = value.find(std::to_string(i));
      if (name == value.end() || !name->is_string()) {
        throw BadFile(path_, fmt::format("\"{}\" has no name for \"{}\"", key, i));
      }
      names[i] = name->get<std::string>();
    }
    return names;
  }

  // For a choice of which only one answer is built here. That answer is also transformers' default.
  void expect(const std::string& key, const json& only) const {
    if (object_.contains(key) && at(key) != only) reject(key, only.dump());
  }

  [[noreturn]] void reject(const std::string& key, const std::string& wanted) const {
    throw BadFile(path_, fmt::format("\"{}\" must be {}, but is {}", key, wanted, describe(at(key))));
  }

 private:
  static constexpr int max_size = std::numeric_limits<int>::max();

  // Printing recurses, so nested values, whose depth has no bound, are only named.
  static std::string describe(const json& value) {
    return std::ranges::any_of(value, &json::is_structured) ? fmt::format("a nested {}", value.type_name())
                                                            : value.dump();
  }

  [[nodiscard]] const json& at(const std::string& key) const {
    if (!object_.contains(key)) throw BadFile(path_, fmt::format("the key \"{}\" is missing", key));
    return object_.at(key);
  }

  std::filesystem::path path_;
  json object_;
};

}  // namespace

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
