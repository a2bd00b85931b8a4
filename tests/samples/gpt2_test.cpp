// The model is tiny and its weights are random. The expected values come from transformers, by way of
// tools/make_gpt2_data.py.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <nlohmann/json.hpp>
#include <numeric>

#include "tests/samples/model_copy.h"
#include "tests/support/check.h"

using namespace weft;
using namespace weft::testing;

namespace {

using Tokens = std::vector<int>;

const std::filesystem::path gpt2_data = std::filesystem::path(WEFT_TEST_DATA) / "gpt2";

// One of the lists in expected.json.
const nlohmann::json& stored_cases(const std::string& name) {
  static const auto expected = nlohmann::json::parse(contents(gpt2_data / "expected.json"));
  return expected.at(name);
}

Words column_of(const nlohmann::json& cases, const std::string& key) {
  Words column;
  for (const auto& row : cases) column.push_back(row.at(key));
  return column;
}

// A copy of the model, and what the sample makes of it.
class TinyGpt2 : public ModelCopy {
 public:
  TinyGpt2() : ModelCopy(gpt2_data / "model") {}

  [[nodiscard]] Outcome run(const Words& prompts = {"a"}, const Words& options = {}) const {
    Words command{GPT2, *this / ""};
    for (const std::string& prompt : prompts) command.insert(command.end(), {"-p", prompt});
    command.insert(command.end(), options.begin(), options.end());
    return run_program(command);
  }

  // The prompts go through files, which may hold any byte.
  [[nodiscard]] std::vector<Tokens> tokenize(const Words& prompts) const {
    Words options{"--tokenize"};
    for (const std::string& prompt : prompts) {
      const std::string name = std::to_string(options.size());
      write(name, prompt);
      options.insert(options.end(), {"--file", *this / name});
    }
    return tokens_in(run({}, options));
  }

  [[nodiscard]] std::vector<Tokens> generate(const Words& prompts, Words options) const {
    options.emplace_back("--ids");
    return tokens_in(run(prompts, options));
  }

  // The numbers on each line but the reports.
  static std::vector<Tokens> tokens_in(const Outcome& outcome) {
    REQUIRE_MESSAGE(outcome.status == 0, outcome.output);
    std::vector<Tokens> texts;
    std::istringstream lines(outcome.output);
    for (std::string line; std::getline(lines, line);) {
      std::istringstream numbers(line);
      if (!line.starts_with("tokens: "))
        texts.emplace_back(std::istream_iterator<int>(numbers), std::istream_iterator<int>());
    }
    return texts;
  }
};

// Each '~' is a token of its own, since the stored tokenizer has no merge for it.
std::string text_of_length(std::size_t tokens) { return std::string().append(tokens, '~'); }

}  // namespace

TEST_SUITE_BEGIN("gpt2");

TEST_CASE("awkward texts give the tokens that transformers does") {
  const nlohmann::json& cases = stored_cases("tokens");
  const std::vector<Tokens> tokens = TinyGpt2().tokenize(column_of(cases, "text"));
  REQUIRE(tokens.size() == cases.size());
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    CHECK_MESSAGE(tokens[i] == cases[i].at("tokens").get<Tokens>(), cases[i].at("text").dump());
  }
}

TEST_CASE("bytes that are not UTF-8 keep their tokens, and print as U+FFFD") {
  const TinyGpt2 gpt2;
  const auto numbers = nlohmann::json::parse(contents(gpt2 / "vocab.json"));
  const auto spelled = [&](const Words& spellings) {
    Tokens tokens;
    for (const std::string& spelling : spellings) tokens.push_back(numbers.at(spelling));
    return tokens;
  };
  // A stray byte, an overlong form, a surrogate, and a character that is cut short.
  const std::string bytes =
      "ab\xFF"
      "ab\xC0\xAF\xED\xB0\xB1"
      "ab\xF0\x9F";
  CHECK(gpt2.tokenize({bytes}).at(0) == spelled({"ab", "ÿ", "ab", "À", "¯", "í", "°", "±", "ab", "ðŁ"}));
  CHECK(gpt2.run({bytes + '!'}, {"--tokens", "1"}).output.starts_with("ab�ab�����ab�!"));
}

TEST_CASE("a word may be very long") {
  const std::vector<Tokens> texts =
      TinyGpt2().tokenize({std::string(1 << 10, 'a'), std::string(1 << 17, 'a')});
  CHECK(texts.at(1) == Tokens(texts.at(0).size() << 7, texts.at(0).at(0)));
}

TEST_CASE("greedy texts are those of transformers, and all the prompts share two compiles") {
  const nlohmann::json& cases = stored_cases("greedy");
  const Words prompts = column_of(cases, "prompt");
  const Outcome outcome = TinyGpt2().run(prompts, {"--tokens", "40", "--ids"});
  const std::vector<Tokens> tokens = TinyGpt2::tokens_in(outcome);
  REQUIRE(tokens.size() == cases.size());
  CHECK(reported(outcome.output, "compiles") == std::vector<long>{2, 0, 0, 0, 0, 0});

  const std::string printed = '\n' + TinyGpt2().run(prompts, {"--tokens", "40"}).output;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    CAPTURE(prompts[i]);
    CHECK(tokens[i] == cases[i].at("tokens").get<Tokens>());
    const std::string text = cases[i].at("text");
    CHECK(printed.find('\n' + text + "\ntokens: 40, up to the limit of --tokens") != std::string::npos);
  }
}

TEST_CASE("what is copied of the cache grows only as the tokens do") {
  constexpr long bytes_per_token = sizeof(float) * 2 * 2 * 18;  // Keys and values, the layers and the width.
  const TinyGpt2 gpt2;
  for (const long tokens : {60, 240}) {
    const Outcome outcome = gpt2.run({"a"}, {"--ids", "--tokens", std::to_string(tokens)});
    REQUIRE(reported(outcome.output, "tokens").at(0) == tokens);
    CHECK(reported(outcome.output, "compiles").at(0) == 2);
    // A buffer that doubles when it is full moves less than twice what it ends with.
    CHECK(reported(outcome.output, "copied bytes").at(0) < 2 * tokens * bytes_per_token);
  }
}

TEST_CASE("the weights' names may lack the prefix") {
  const TinyGpt2 gpt2;
  gpt2.change_weights([](Named& weights) {
    for (const auto& [name, weight] : std::exchange(weights, {}))
      weights[name.substr(name.find('.') + 1)] = weight;
  });
  const nlohmann::json& stored = stored_cases("greedy").at(2);
  CHECK(gpt2.generate({stored.at("prompt")}, {"--tokens", "40"}).at(0) == stored.at("tokens").get<Tokens>());
}

TEST_CASE("a text stops at its end, which is not printed") {
  const TinyGpt2 gpt2;
  const Tokens whole = stored_cases("greedy").at(1).at("tokens");
  const auto end =
      std::ranges::find_if(whole.begin() + 2, whole.end(), [&](int token) { return token != whole[1]; });
  gpt2.edit("config.json", R"("eos_token_id": 0)", fmt::format(R"("eos_token_id": {})", *end));
  const Outcome outcome = gpt2.run({"a"}, {"--ids"});
  CHECK(TinyGpt2::tokens_in(outcome).at(0) == Tokens(whole.begin(), end));
  expect_outcome(outcome, 0, "up to the end of the text");
}

TEST_CASE("a text stops where the context does, and a prompt must leave room in it") {
  const TinyGpt2 gpt2;
  const Outcome outcome = gpt2.run({text_of_length(250), text_of_length(255)}, {"--ids"});
  for (const Tokens& text : TinyGpt2::tokens_in(outcome)) CHECK(text.size() == 256);
  expect_outcome(outcome, 0, "tokens: 6, up to the end of the context");
  expect_outcome(outcome, 0, "tokens: 1, up to the end of the context");
  expect_outcome(gpt2.run({"a", text_of_length(256)}), 1,
                 "prompt 2 has 256 tokens, which leaves no room in the model's context of 256");
}

TEST_CASE("a seed fixes the draws, and they compile no more than greedy choices") {
  const auto draw = [](const std::string& seed) {
    const Outcome outcome =
        TinyGpt2().run({"a", "a", "the warp"}, {"--temperature", "1", "--seed", seed, "--ids"});
    CHECK(reported(outcome.output, "compiles") == std::vector<long>{2, 0, 0});
    return TinyGpt2::tokens_in(outcome);
  };
  const std::vector<Tokens> texts = draw("1");
  CHECK(texts.at(0) != texts.at(1));
  CHECK(draw("1") == texts);
  CHECK(draw("2") != texts);
}

TEST_CASE("tokens are drawn as often as the temperature and top-k say") {
  constexpr int draws = 1000;
  constexpr double temperature = 0.6;
  const nlohmann::json& stored = stored_cases("logits").at(0);
  const std::vector<double> logits = stored.at("logits");
  Tokens likeliest(logits.size());
  std::iota(likeliest.begin(), likeliest.end(), 0);
  std::ranges::sort(likeliest, std::greater(), [&](int token) { return logits[token]; });

  Words options{"--tokens", "1", "--temperature", std::to_string(temperature)};
  SUBCASE("from all") {}
  SUBCASE("from more than there are") { options.emplace_back("--top-k=9999"); }
  SUBCASE("from the top 3") {
    options.emplace_back("--top-k=3");
    likeliest.resize(3);
  }
  std::map<int, int> counts;
  for (const Tokens& text : TinyGpt2().generate(Words(draws, stored.at("prompt")), options))
    ++counts[text.back()];
  double total = 0;
  for (const int token : likeliest) total += std::exp(logits[token] / temperature);
  for (const int token : std::span(likeliest).first(3)) {
    const double mean = draws * std::exp(logits[token] / temperature) / total;
    CHECK(std::abs(counts[token] - mean) < 4 * std::sqrt(mean * (1 - mean / draws)));
  }
  CHECK(counts.size() <= likeliest.size());
}

TEST_CASE("a dump shows the cache's length as a symbol") {
  expect_outcome(TinyGpt2().run({}, {"--dump", "traced"}), 0, "f32[past+1,3,6]");
}

TEST_CASE("a missing or damaged file of GPT-2 is named, with the cause") {
  const auto expect_refusals = [](const std::string& name, const std::string& if_cut) {
    const TinyGpt2 gpt2;
    const std::string bytes = contents(gpt2 / name);
    gpt2.write(name,
               bytes.substr(0, name == "merges.txt" ? bytes.find('\n', bytes.size() / 2) : bytes.size() / 2));
    const Outcome cut = gpt2.run();
    std::filesystem::remove(gpt2 / name);
    for (const auto& [outcome, cause] : {std::pair(cut, if_cut), {gpt2.run(), "No such file"}}) {
      expect_outcome(outcome, 1, gpt2 / name);
      expect_outcome(outcome, 1, cause);
    }
  };
  expect_refusals("config.json", "this is not JSON");
  expect_refusals("vocab.json", "this is not JSON");
  expect_refusals("merges.txt", "it is incomplete: no line makes the token");
  expect_refusals("model.safetensors", "it is truncated");
  expect_outcome(TinyGpt2().run({}, {"--file", gpt2_data / "absent.txt"}), 1, "absent.txt: No such file");
}

TEST_CASE("a bad setting, token or merge is named, with its file") {
  const auto expect_refusal = [](const std::string& name, const std::string& from, const std::string& to,
                                 const std::string& message) {
    const TinyGpt2 gpt2;
    gpt2.edit(name, from, to);
    expect_outcome(gpt2.run(), 1, message);
  };
  const std::string config = "config.json", vocab = "vocab.json", merges = "merges.txt";
  expect_refusal(config, "n_embd", "width", R"(config.json: the key "n_embd" is missing)");
  expect_refusal(config, "gelu_new", "relu", R"("activation_function" must be "gelu_new", but is "relu")");
  expect_refusal(config, R"(head": 3)", R"(head": 4)", "a divisor of n_embd, 18, but is 4");
  expect_refusal(config, R"(eos_token_id": 0)", R"(eos_token_id": 700)", "from 0 to 699, but is 700");
  expect_refusal(config, "700", "701", "vocab.json: it has 700 tokens, but the configuration calls for 701");
  expect_refusal(config, R"(layer": 2)", R"(layer": 1)", "model.safetensors: it has more layers");
  expect_refusal(config, R"(layer": 2)", R"(layer": 3)", R"("transformer.h.2.ln_1.weight" is missing)");
  expect_refusal(config, R"(inner": null)", R"(inner": 9)",
                 "[18,72], but the configuration calls for [18,9]");
  expect_refusal(vocab, R"("!":1,)", R"("!":700,)", R"(vocab.json: "!" must be an integer from 0 to 699)");
  expect_refusal(vocab, R"("!":1,)", R"("!":3,)", R"(vocab.json: "!" and "#" are both token 3)");
  expect_refusal(vocab, R"("!":1,)", R"("":1,)", "vocab.json: one of its tokens is empty");
  expect_refusal(vocab, R"("!":1,)", R"("!?!":1,)", R"(vocab.json: the token "!" is missing)");
  expect_refusal(merges, "\n= =", "\n= = =", "merges.txt: line 2 is not a pair");
  expect_refusal(merges, "\n= =", "\n= ~", R"(merges.txt: line 2 needs "=~", which vocab.json lacks)");
  expect_refusal(merges, "\n= =", "\n== ==", "merges.txt: line 2 joins a token that no earlier line makes");
}

TEST_CASE("a byte order mark in a text file changes no token") {
  const TinyGpt2 gpt2;
  const Outcome plain = run_program({GPT2, gpt2 / "", "--tokenize", "-p", "the thing"});
  gpt2.write("merges.txt", "\xef\xbb\xbf" + contents(gpt2 / "merges.txt"));
  gpt2.write("prompt.txt", "\xef\xbb\xbfthe thing");
  expect_outcome(run_program({GPT2, gpt2 / "", "--tokenize", "--file", gpt2 / "prompt.txt"}), 0,
                 plain.output);
}

TEST_CASE("weights that give no finite logits are named") {
  const TinyGpt2 gpt2;
  gpt2.change_weights([](Named& weights) { weights["transformer.ln_f.bias"] = full({18}, not_a_number); });
  expect_outcome(gpt2.run(), 1, "model.safetensors: these weights give logits that are not finite");
}

TEST_CASE("a bad option for GPT-2 is named") {
  const TinyGpt2 gpt2;
  for (const std::string option : {"--tokens=0", "--temperature=-1", "--temperature=nan",
                                   "--temperature=1e-60", "--top-k=5", "--seed=1", "--dump=tokens"}) {
    const Outcome outcome = gpt2.run({"a"}, {option});
    CHECK(outcome.status > 0);
    CHECK_MESSAGE(outcome.output.find(option.substr(0, option.find('='))) != std::string::npos, option);
  }
}

TEST_SUITE_END();
