#include "options.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <limits>
#include <string>
#include <vector>

#include "common/device_option.h"
#include "common/dump_option.h"

namespace vit {
namespace {

constexpr int max_side = 4096;

// "288x320", or "384" for a square.
Resolution parse_resolution(const std::string& text) {
  const auto side = [&](const std::string& digits) {
    int pixels = 0;
    const char* const end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, pixels).ptr != end || pixels < 1 || pixels > max_side) {
      throw CLI::ValidationError(
          "--resolution",
          fmt::format("{} is not HEIGHTxWIDTH or SIDE, in numbers from 1 to {}", text, max_side));
    }
    return pixels;
  };
  const std::size_t cross = text.find('x');
  return {side(text.substr(0, cross)), side(cross == std::string::npos ? text : text.substr(cross + 1))};
}

}  // namespace

std::variant<Options, int> parse_options(int argc, const char* const* argv) {
  const auto positive = CLI::Range(1, std::numeric_limits<int>::max()).description("");
  Options options;
  const auto set_resolutions = [&](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) options.resolutions.push_back(parse_resolution(text));
  };
  const auto set_save = [&](const std::string& path) { options.save = path; };

  CLI::App app{"Classifies images with a Vision Transformer."};
  common::add_device_option(app);
  app.add_option("model", options.folder, "The folder that samples/vit/download filled")->required();
  app.add_option("images", options.images, "JPEG or PNG files")->required();
  app.add_option("--top", options.top, "How many labels to print for an image")
      ->check(positive)
      ->capture_default_str();
  app.add_option("--batch", options.batches, "The images in a batch; with 1,2,8, in each batch in turn")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(positive)
      ->capture_default_str();
  app.add_option_function<std::vector<std::string>>(
         "--resolution", set_resolutions, "What to scale the images to; with 224,288x320, each in turn")
      ->delimiter(',')
      ->allow_extra_args(false);
  auto* const save = app.add_option_function<std::string>(
      "--save", set_save, "A .safetensors file for each batch's pixels and logits");
  common::add_dump_option(app, options.dump, "Print the program at this stage, and run nothing")
      ->excludes(save);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  return options;
}

}  // namespace vit
