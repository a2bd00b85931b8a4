#include "options.h"

#include <CLI/CLI.hpp>
#include <map>
#include <string>

#include "common/device_option.h"

namespace transducer {

std::variant<Options, int> parse_options(int argc, const char* const* argv) {
  using weft::Stage;
  const std::map<std::string, Stage> stages{{"traced", Stage::traced}, {"optimized", Stage::optimized},
                                            {"plan", Stage::plan},     {"kernels", Stage::kernels},
                                            {"code", Stage::code},     {"assembly", Stage::assembly},
                                            {"dot", Stage::dot}};
  Options options;
  const auto set_tokens = [&](const std::string& path) { options.tokens = path; };
  const auto set_save = [&](const std::string& path) { options.save = path; };
  const auto set_dump = [&](const std::string& stage) { options.dump = stages.at(stage); };

  CLI::App app{"Transcribes frames of features with a transducer (RNN-T)."};
  common::add_device_option(app);
  auto* const utterances = app.add_option("utterances", options.utterances,
                                          ".npy files of [frames, features] (default: the demo's three)");
  const auto* const weights =
      app.add_option("--weights", options.weights, "A .safetensors file (default: the demo's model)")
          ->needs(utterances);
  app.add_option_function<std::string>("--tokens", set_tokens,
                                       "A file with a line for the text of each token");
  app.add_option("--max-symbols", options.max_symbols, "The most labels that one frame may give")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  auto* const save = app.add_option_function<std::string>(
      "--save", set_save, "A .safetensors file for each utterance's tokens, lattice and log-probability");
  app.add_option_function<std::string>("--dump", set_dump, "Print the decoder at this stage, and run nothing")
      ->check(CLI::IsMember(stages))
      ->excludes(save);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }

  const std::filesystem::path demo = TRANSDUCER_DEMO;
  if (!*utterances) options.utterances = {demo / "weft.npy", demo / "hello.npy", demo / "fox.npy"};
  if (!*weights) {
    options.weights = demo / "model.safetensors";
    options.tokens = options.tokens.value_or(demo / "tokens.txt");
  }
  return options;
}

}  // namespace transducer
