// Transcribes utterances with a transducer. The numbers of frames and of labels are symbols, so the decoder
// compiles once for all of them, and so does the lattice.

#include <fmt/core.h>
#include <weft/weft.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <variant>
#include <vector>

#include "inputs.h"
#include "options.h"

namespace transducer {
namespace {

using namespace weft;
using Labels = std::vector<std::int64_t>;

struct Score {
  Tensor lattice, log_probability;
};

Score score(const Model& model, const Tensor& features, const Tensor& labels) {
  const Tensor lattice = model.lattice(features, labels);
  return {lattice, log_probability(lattice, labels)};
}

Labels read_labels(const Transcript& transcript) {
  Labels labels = transcript.tokens.to_vector<std::int64_t>();
  labels.resize(transcript.length.item<std::size_t>());
  return labels;
}

// The labels' texts, or their numbers if there are no `tokens`.
std::string spell(const Labels& labels, const std::vector<std::string>& tokens) {
  std::string text;
  for (const std::int64_t label : labels) {
    text += tokens.empty() ? fmt::format("{}{}", text.empty() ? "" : " ", label) : tokens[label];
  }
  return text;
}

void run(const Options& options) {
  if (std::error_code absent;
      options.save && std::filesystem::equivalent(*options.save, options.weights, absent)) {
    throw ValueError(fmt::format("{}: --save would replace the weights", options.save->string()));
  }
  const Model model = load_model(options.weights);
  const auto tokens = options.tokens ? load_tokens(*options.tokens, model) : std::vector<std::string>{};
  const auto jitted_decode = jit(decode);
  const auto jitted_score = jit(score);

  std::map<std::string, Tensor> kept;
  for (int number = 0; const std::filesystem::path& path : options.utterances) {
    const Tensor features = dynamic(load_features(path, model), 0, "frames");
    const Transcript transcript = jitted_decode(model, features, options.max_symbols);
    if (options.dump) {
      fmt::print("{}", dump(transcript, *options.dump));
      return;
    }
    const Labels labels = read_labels(transcript);
    const Score scored = jitted_score(model, features, dynamic(tensor(labels), 0, "labels"));
    const auto total = scored.log_probability.item<double>();
    if (!std::isfinite(total)) throw ValueError(fmt::format("{}: the model overflows on it", path.string()));
    fmt::print("{}: \"{}\"\n  frames: {}, labels: {}, log-probability: {:.3f}, compiles so far: {}\n",
               path.filename().string(), spell(labels, tokens), features.shape(0).value(), labels.size(),
               total, stats().compiles);
    if (options.save) {
      kept[fmt::format("tokens.{}", number)] = tensor(labels);
      kept[fmt::format("lattice.{}", number)] = scored.lattice;
      kept[fmt::format("log_probability.{}", number)] = scored.log_probability;
    }
    ++number;
  }
  if (options.save) save(*options.save, kept);
}

}  // namespace
}  // namespace transducer

int main(int argc, char** argv) {
  const auto parsed = transducer::parse_options(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  try {
    transducer::run(std::get<transducer::Options>(parsed));
  } catch (const std::exception& error) {
    fmt::print(stderr, "transducer: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
