#include "options.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <limits>

#include "common/device_option.h"
#include "common/dump_option.h"

namespace gpt2 {
namespace {

// Colder than this is as good as greedy, and far colder would overflow the logits.
constexpr double coldest = 1e-3, hottest = 1e3;

void check_temperature(double temperature) {
  if (temperature == 0 || (temperature >= coldest && temperature <= hottest)) return;
  throw CLI::ValidationError("--temperature",
                             fmt::format("{} is neither 0 nor from {} to {}", temperature, coldest, hottest));
}

}  // namespace

std::variant<Options, int> parse_options(int argc, const char* const* argv) {
  const auto positive = CLI::Range(1, std::numeric_limits<int>::max()).description("");
  Options options;
  CLI::App app{"Continues texts with GPT-2. Without a prompt, the model starts its own."};
  common::add_device_option(app);
  app.add_option("model", options.folder, "The folder that samples/gpt2/download filled")->required();
  // Not as a list, which CLI11 would split where a text stands in square brackets.
  app.add_option("-p,--prompt", "The beginning of a text; repeat it for several")
      ->type_name("TEXT")
      ->take_all()
      ->each([&](const std::string& text) { options.prompts.push_back(text); });
  app.add_option("--file", options.files, "A file that holds one more prompt")->allow_extra_args(false);
  app.add_option("--tokens", options.tokens, "The most tokens to add to a prompt")
      ->check(positive)
      ->capture_default_str();
  auto* const temperature =
      app.add_option("--temperature", options.sampling.temperature,
                     "Draw each token at this temperature; by default the likeliest wins");
  app.add_option("--top-k", options.sampling.top_k, "Draw from only this many of the likeliest tokens")
      ->check(positive)
      ->needs(temperature);
  app.add_option("--seed", options.seed, "The same seed draws the same text")
      ->needs(temperature)
      ->capture_default_str();
  app.add_flag("--ids", options.ids, "Print the tokens' numbers in place of their text");
  auto* const tokenize = app.add_flag("--tokenize", options.tokenize,
                                      "Print the numbers of the prompts' tokens, and run nothing");
  common::add_dump_option(app, options.dump, "Print the step for one token at this stage, and run nothing")
      ->excludes(tokenize);
  try {
    app.parse(argc, argv);
    check_temperature(options.sampling.temperature);
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  return options;
}

}  // namespace gpt2
