// Continues texts, a token at a time. The cache's length is a symbol, so it grows without a compile.

#include <fmt/format.h>
#include <weft/weft.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "common/file.h"
#include "options.h"
#include "tokenizer.h"
#include "unicode.h"
#include "weights.h"

namespace gpt2 {
namespace {

using Clock = std::chrono::steady_clock;

// Prints one text on the standard output, as its tokens come.
class Printer {
 public:
  Printer(const Vocabulary& vocabulary, bool ids) : vocabulary_(vocabulary), ids_(ids) {}

  void add(int token) {
    write(ids_ ? fmt::format("{}{}", std::exchange(separator_, " "), token)
               : text_.add(vocabulary_.bytes[token]));
  }
  void finish() { write(text_.finish() + '\n'); }

 private:
  static void write(const std::string& text) {
    fmt::print("{}", text);
    std::fflush(stdout);
  }

  const Vocabulary& vocabulary_;
  bool ids_;
  const char* separator_ = "";
  Utf8Stream text_;
};

// How the continuing of one prompt went.
struct Report {
  int chosen = 0;  // The tokens, an end of text included.
  const char* ending = nullptr;
  std::chrono::duration<double> first{}, rest{};  // The time for the first token, and for all the others.
};

Report generate(Decoder& decoder, std::vector<int> prompt, int limit, const Config& config,
                Printer& printer) {
  for (const int token : prompt) printer.add(token);
  if (prompt.empty()) prompt.push_back(config.begin_token);

  Report report;
  for (int token = 0; report.ending == nullptr;) {
    const Clock::time_point start = Clock::now();
    token = report.chosen == 0 ? decoder.start(prompt) : decoder.next(token);
    (report.chosen == 0 ? report.first : report.rest) += Clock::now() - start;
    ++report.chosen;
    if (token != config.end_token) printer.add(token);
    report.ending = token == config.end_token                              ? "the end of the text"
                    : report.chosen == limit                               ? "the limit of --tokens"
                    : report.chosen + std::ssize(prompt) == config.context ? "the end of the context"
                                                                           : nullptr;
  }
  printer.finish();
  return report;
}

void print_cost(const Report& report, const weft::Stats& cost) {
  const std::string rate =
      report.chosen == 1 ? ""
                         : fmt::format(", then {:.1f} per second", (report.chosen - 1) / report.rest.count());
  fmt::print(
      stderr,
      "tokens: {}, up to {}; the first in {:.0f} ms{} (compiles: {}, peak bytes: {}, copied bytes: {})\n",
      report.chosen, report.ending, 1000 * report.first.count(), rate, cost.compiles, cost.peak_bytes,
      cost.copied_bytes);
}

std::vector<std::vector<int>> prompts_of(const Options& options, const Vocabulary& vocabulary) {
  std::vector<std::vector<int>> prompts;
  prompts.reserve(options.prompts.size() + options.files.size());
  for (const std::string& text : options.prompts) prompts.push_back(tokenize(text, vocabulary));
  for (const auto& file : options.files) prompts.push_back(tokenize(common::read_text(file), vocabulary));
  if (prompts.empty()) prompts.emplace_back();
  return prompts;
}

void check_room(std::span<const std::vector<int>> prompts, int context) {
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    if (std::ssize(prompts[i]) < context) continue;
    throw std::invalid_argument(
        fmt::format("prompt {} has {} tokens, which leaves no room in the model's context of {}", i + 1,
                    prompts[i].size(), context));
  }
}

void run(const Options& options) {
  const Config config = read_config(options.folder / "config.json");
  const Vocabulary vocabulary = read_vocabulary(options.folder, config.vocabulary);
  const std::vector<std::vector<int>> prompts = prompts_of(options, vocabulary);
  if (options.tokenize) {
    for (const std::vector<int>& prompt : prompts) fmt::print("{}\n", fmt::join(prompt, " "));
    return;
  }
  check_room(prompts, config.context);

  const std::filesystem::path weights = options.folder / "model.safetensors";
  Decoder decoder(load_model(weights, config), options.sampling, options.seed);
  if (options.dump) return fmt::print("{}", decoder.dump(*options.dump));
  for (const std::vector<int>& prompt : prompts) {
    Printer printer(vocabulary, options.ids);
    weft::reset_stats();
    try {
      const Report report = generate(decoder, prompt, options.tokens, config, printer);
      print_cost(report, weft::stats());
    } catch (const BadLogits& error) {
      printer.finish();
      throw common::BadFile(weights, error.what());
    }
  }
}

}  // namespace
}  // namespace gpt2

int main(int argc, char** argv) {
  const auto parsed = gpt2::parse_options(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  try {
    gpt2::run(std::get<gpt2::Options>(parsed));
  } catch (const std::exception& error) {
    fmt::print(stderr, "gpt2: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
