#include "inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <map>
#include <sstream>
#include <system_error>

namespace transducer {
namespace {

using namespace weft;

std::string text_of(const auto& printable) { return (std::ostringstream() << printable).str(); }

// Converted on the host, so that loading compiles nothing.
Tensor finite_floats(const Tensor& stored, const std::string& name) {
  if (const DType type = stored.dtype(); type != f16 && type != bf16 && type != f32 && type != f64) {
    throw TypeError(fmt::format("{} holds {}, not floats", name, text_of(type)));
  }
  const std::vector<float> values = stored.to_vector<float>();
  if (const auto at = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
      at != values.end()) {
    throw ValueError(fmt::format("{} holds {} at element {}", name, *at, at - values.begin()));
  }
  return tensor(values, stored.shape());
}

// Takes each module's tensors out of a file, so that any that are left over show.
class Weights {
 public:
  explicit Weights(const std::filesystem::path& path) : path_(path.string()), unused_(load_all(path)) {}

  Model model() && {
    const Shape embedding = matrix_shape("embedding.weight");
    const Dim vocabulary = embedding[0], joint = matrix_shape("joiner.weight")[1];
    const Dim encoder = matrix_shape("encoder.weight_hh_l0")[1];
    const Dim predictor = matrix_shape("predictor.weight_hh_l0")[1];
    Model model{.encoder = lstm("encoder", matrix_shape("encoder.weight_ih_l0")[1], encoder),
                .encoder_projection = dense("encoder_projection", encoder, joint),
                .embedding = remove("embedding.weight", embedding),
                .predictor = lstm("predictor", embedding[1], predictor),
                .predictor_projection = dense("predictor_projection", predictor, joint),
                .joiner = dense("joiner", joint, vocabulary)};
    if (!unused_.empty()) throw FormatError(describe(unused_.begin()->first) + " is no part of this model");
    return model;
  }

 private:
  Lstm lstm(const std::string& name, const Dim& in, const Dim& width) {
    const Dim gates = 4 * width;
    return {{remove(name + ".weight_ih_l0", {gates, in}), remove(name + ".bias_ih_l0", {gates})},
            {remove(name + ".weight_hh_l0", {gates, width}), remove(name + ".bias_hh_l0", {gates})}};
  }

  Linear dense(const std::string& name, const Dim& in, const Dim& out) {
    return {remove(name + ".weight", {out, in}), remove(name + ".bias", {out})};
  }

  Tensor remove(const std::string& key, const Shape& shape) {
    if (at(key).shape() != shape) {
      throw ShapeError(fmt::format("{} has the shape {}, but the others call for {}", describe(key),
                                   text_of(at(key).shape()), text_of(shape)));
    }
    return finite_floats(unused_.extract(key).mapped(), describe(key));
  }

  [[nodiscard]] Shape matrix_shape(const std::string& key) const {
    const Tensor& matrix = at(key);
    if (matrix.rank() != 2 || matrix.size() == 0) {
      throw ShapeError(fmt::format("{} has the shape {}, but must be a matrix that is not empty",
                                   describe(key), text_of(matrix.shape())));
    }
    return matrix.shape();
  }

  [[nodiscard]] const Tensor& at(const std::string& key) const {
    if (!unused_.contains(key)) throw FormatError(describe(key) + " is missing");
    return unused_.at(key);
  }

  [[nodiscard]] std::string describe(const std::string& key) const {
    return fmt::format("{}: \"{}\"", path_, key);
  }

  std::string path_;
  std::map<std::string, Tensor> unused_;
};

}  // namespace

Model load_model(const std::filesystem::path& path) { return Weights(path).model(); }

Tensor load_features(const std::filesystem::path& path, const Model& model) {
  const Tensor features = load(path);
  const Dim width = model.encoder.input.weight.shape(1);
  if (features.rank() != 2 || features.shape(1) != width) {
    throw ShapeError(fmt::format("{} has the shape {}, but the model takes [frames,{}]", path.string(),
                                 text_of(features.shape()), width.value()));
  }
  return finite_floats(features, path.string());
}

std::vector<std::string> load_tokens(const std::filesystem::path& path, const Model& model) {
  std::ifstream file(path);
  std::vector<std::string> tokens;
  for (std::string line; std::getline(file, line);) {
    if (tokens.empty() && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);  // A byte order mark.
    if (line.ends_with('\r')) line.pop_back();
    tokens.push_back(line);
  }
  if (!file.eof()) throw FormatError(path.string() + ": " + std::generic_category().message(errno));
  const std::int64_t vocabulary = model.embedding.shape(0).value();
  while (std::ssize(tokens) > vocabulary && tokens.back().empty()) tokens.pop_back();
  if (std::ssize(tokens) != vocabulary) {
    throw FormatError(fmt::format("{} has {} lines, but the model has {} tokens", path.string(),
                                  tokens.size(), vocabulary));
  }
  return tokens;
}

}  // namespace transducer
