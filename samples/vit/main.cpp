// Classifies images. The batch is a symbol, and on request the resolution too, so one compile serves all.

#include <fmt/core.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "common/file.h"
#include "options.h"
#include "weights.h"

namespace vit {
namespace {

using namespace weft;

struct Prediction {
  Tensor logits, probabilities;  // [batch, classes]
};

Prediction predict(const Model& model, const Tensor& pixels) {
  const Tensor logits = model(pixels);
  return {logits, softmax(logits)};
}

// The images of one call of the model.
struct Batch {
  std::span<const std::filesystem::path> images;
  Resolution resolution;
};

// Every image at every resolution.
std::vector<Batch> batches_of(const Options& options, const Config& config) {
  std::vector<Resolution> resolutions = options.resolutions;
  if (resolutions.empty()) resolutions.push_back({config.image_size, config.image_size});

  std::vector<Batch> batches;
  for (const Resolution resolution : resolutions) {
    if (std::min(resolution.height, resolution.width) < config.patch_size) {
      throw std::invalid_argument(fmt::format("--resolution {0}x{1} has no room for a patch of {2}x{2}",
                                              resolution.height, resolution.width, config.patch_size));
    }
    std::span rest(options.images);
    for (std::size_t turn = 0; !rest.empty(); turn = std::min(turn + 1, options.batches.size() - 1)) {
      const std::size_t size = std::min<std::size_t>(options.batches[turn], rest.size());
      batches.push_back({rest.first(size), resolution});
      rest = rest.subspan(size);
    }
  }
  return batches;
}

Tensor mark_symbols(Tensor pixels, const Options& options) {
  pixels = dynamic(pixels, 0, "batch");
  return options.resolutions.empty() ? pixels : dynamic(dynamic(pixels, 2, "height"), 3, "width");
}

void print_top(std::span<const float> probabilities, const std::vector<std::string>& labels,
               std::size_t top) {
  std::vector<std::size_t> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t label) { return std::pair(-probabilities[label], label); });
  for (const std::size_t label : std::span(order).first(std::min(top, order.size()))) {
    fmt::print("  {:6.2f}%  {}\n", 100 * probabilities[label], labels[label]);
  }
}

void print_cost(const Batch& batch, const Stats& cost) {
  fmt::print("batch of {} at {}x{} (compiles: {}, kernels built: {}, peak bytes: {})\n", batch.images.size(),
             batch.resolution.height, batch.resolution.width, cost.compiles, cost.kernels_built,
             cost.peak_bytes);
}

void run(const Options& options) {
  const std::filesystem::path weights = options.folder / "model.safetensors";
  const Config config = read_config(options.folder / "config.json");
  const Normalization normalization = read_normalization(options.folder / "preprocessor_config.json");
  const Model model = load_model(weights, config);
  const auto jitted = jit(predict);

  std::map<std::string, Tensor> kept;
  for (int number = 0; const Batch& batch : batches_of(options, config)) {
    const Tensor pixels = mark_symbols(preprocess(batch.images, batch.resolution, normalization), options);
    reset_stats();
    const Prediction prediction = jitted(model, pixels);
    if (options.dump) {
      fmt::print("{}", dump(prediction, *options.dump));
      return;
    }

    const std::span<const float> probabilities = prediction.probabilities.data<float>();
    if (std::ranges::any_of(probabilities, [](float p) { return std::isnan(p); })) {
      throw common::BadFile(weights, "these weights give logits that are not finite");
    }
    print_cost(batch, stats());
    for (std::size_t i = 0, classes = config.labels.size(); i < batch.images.size(); ++i) {
      fmt::print("{}\n", batch.images[i].string());
      print_top(probabilities.subspan(i * classes, classes), config.labels, options.top);
    }
    if (options.save) {
      kept[fmt::format("pixels.{}", number)] = pixels;
      kept[fmt::format("logits.{}", number)] = prediction.logits;
    }
    ++number;
  }
  if (options.save) save(*options.save, kept);
}

}  // namespace
}  // namespace vit

int main(int argc, char** argv) {
  const auto parsed = vit::parse_options(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  try {
    vit::run(std::get<vit::Options>(parsed));
  } catch (const std::exception& error) {
    fmt::print(stderr, "vit: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
