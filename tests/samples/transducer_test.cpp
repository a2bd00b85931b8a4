// The expected values come from PyTorch, by way of tools/make_transducer_data.py.

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "tests/support/check.h"
#include "tests/support/process.h"

using namespace weft;
using namespace weft::testing;

namespace {

const std::filesystem::path transducer_data = std::filesystem::path(WEFT_TEST_DATA) / "transducer";

// The model with random weights, which a test may change, and what the sample makes of it.
class Transcriber {
 public:
  std::map<std::string, Tensor> weights = load_all(transducer_data / "random.safetensors");

  std::filesystem::path operator/(const std::string& name) const { return folder_ / name; }

  [[nodiscard]] Outcome run(const std::vector<Tensor>& utterances,
                            std::vector<std::string> words = {}) const {
    save(folder_ / "weights", weights);
    words.insert(words.begin(), {TRANSDUCER, "--weights", folder_ / "weights", "--save", folder_ / "saved"});
    for (int number = 0; const Tensor& features : utterances) {
      words.push_back(folder_ / (std::to_string(number++) + ".npy"));
      save(words.back(), features);
    }
    return run_program(words);
  }

  [[nodiscard]] Tensor saved(const std::string& kind, int number = 0) const {
    return load_all(folder_ / "saved").at(kind + '.' + std::to_string(number));
  }

  void expect_as_stored(int number, const std::string& name,
                        const std::vector<std::string>& kinds = {"tokens", "lattice",
                                                                 "log_probability"}) const {
    const auto stored = load_all(transducer_data / "expected.safetensors");
    for (const std::string& kind : kinds) {
      INFO(name, " ", kind);
      const Tensor got = saved(kind, number), want = stored.at(fmt::format("{} {}", name, kind));
      CHECK(got.shape() == want.shape());
      expect(got, want.to_vector<double>(), 2e-5);
    }
  }

 private:
  ScratchFolder folder_;
};

Tensor random_frames(int count) { return slice(load(transducer_data / "random.npy"), 0, 0, count); }

}  // namespace

TEST_SUITE_BEGIN("transducer");

TEST_CASE("the demo is transcribed as PyTorch does it") {
  const Transcriber transcriber;
  const Outcome outcome = run_program({TRANSDUCER, "--save", transcriber / "saved"});
  expect_outcome(outcome, 0, "weft.npy: \"weft\"\n");
  expect_outcome(outcome, 0, "hello.npy: \"hello loom\"\n");
  expect_outcome(outcome, 0, "fox.npy: \"the quick brown fox\"\n");
  CHECK(outcome.output.ends_with("compiles so far: 2\n"));
  transcriber.expect_as_stored(0, "weft");
  transcriber.expect_as_stored(1, "hello");
  transcriber.expect_as_stored(2, "fox", {"tokens", "log_probability"});
}

TEST_CASE("a user's model compiles its decoder and its lattice once for all lengths, 1 and 0 among them") {
  const Transcriber transcriber;
  const Outcome outcome = transcriber.run(
      {random_frames(1), random_frames(0), random_frames(17), random_frames(2), random_frames(9).to(f64)});
  expect_outcome(outcome, 0, "1.npy: \"\"\n  frames: 0, labels: 0, log-probability: 0.000,");
  CHECK(outcome.output.ends_with("compiles so far: 2\n"));
  transcriber.expect_as_stored(0, "random 1");
  transcriber.expect_as_stored(2, "random 17");
  transcriber.expect_as_stored(3, "random 2");
  transcriber.expect_as_stored(4, "random 9");
}

TEST_CASE("the labels of a frame are capped") {
  const Transcriber transcriber;
  for (const std::string cap : {"1", "2"}) {
    expect_outcome(transcriber.run({random_frames(17)}, {"--max-symbols", cap}), 0, "frames: 17");
    transcriber.expect_as_stored(0, "random capped at " + cap);
  }
}

TEST_CASE(
    "a model that never gives a blank fills the buffer and ends, and one that always does says nothing") {
  Transcriber transcriber;
  transcriber.weights["joiner.bias"] = tensor({0.f, 0.f, 0.f, 0.f, 0.f, 100.f});
  expect_outcome(transcriber.run({random_frames(2)}), 0, "\"5 5 5 5 5 5\"");
  std::ofstream(transcriber / "tokens.txt") << "_\r\na\r\nb\r\nc\r\nd\r\né{} \r\n";
  expect_outcome(transcriber.run({random_frames(1)}, {"--tokens", transcriber / "tokens.txt"}), 0,
                 "\"é{} é{} é{} \"");

  transcriber.weights["joiner.bias"] = tensor({100.f, 0.f, 0.f, 0.f, 0.f, 0.f});
  expect_outcome(transcriber.run({random_frames(9)}), 0, "\"\"\n  frames: 9, labels: 0,");
  expect(transcriber.saved("log_probability"), {0}, 1e-6);
}

TEST_CASE("the decoder is one loop over a symbolic number of frames") {
  const Outcome outcome = run_program({TRANSDUCER, "--dump", "traced"});
  for (const char* text : {"f32[frames,16]", "i64[3*frames]", "= while", "= cond", "= update_slice"}) {
    expect_outcome(outcome, 0, text);
  }
  CHECK(outcome.output.find("= while") == outcome.output.rfind("= while"));
}

TEST_CASE("features that do not fit are refused with the reason") {
  const Transcriber transcriber;
  expect_outcome(transcriber.run({zeros({5, 4})}), 1,
                 "0.npy has the shape [5,4], but the model takes [frames,3]");
  expect_outcome(transcriber.run({zeros({3})}), 1, "0.npy has the shape [3], but");
  expect_outcome(transcriber.run({zeros({5, 3}, i32)}), 1, "0.npy holds i32, not floats");
  expect_outcome(transcriber.run({tensor({{0.f, not_a_number, 0.f}})}), 1, "0.npy holds nan at element 1");
  expect_outcome(transcriber.run({}, {transcriber / "absent.npy"}), 1, "absent.npy");
}

TEST_CASE("weights that do not fit are refused with the reason") {
  const auto refused = [](const std::string& key, const Tensor& value, const std::string& reason) {
    Transcriber transcriber;
    transcriber.weights[key] = value;
    expect_outcome(transcriber.run({random_frames(2)}), 1, "weights: \"" + key + "\" " + reason);
  };
  refused("joiner.bias", zeros({7}), "has the shape [7], but the others call for [6]");
  refused("embedding.weight", zeros({0, 4}), "has the shape [0,4], but must be a matrix");
  refused("joiner.weight", zeros({6}), "has the shape [6], but must be a matrix");
  refused("joiner.bias", zeros({6}, i8), "holds i8, not floats");
  refused("joiner.bias", full({6}, inf), "holds inf at element 0");
  refused("encoder.weight_ih_l1", zeros({20, 5}), "is no part of this model");

  Transcriber transcriber;
  transcriber.weights["joiner.bias"] = tensor({-3e38f, 3e38f, 0.f, 0.f, 0.f, 0.f});
  expect_outcome(transcriber.run({random_frames(2)}), 1, "0.npy: the model overflows on it");
  transcriber.weights.erase("predictor.bias_hh_l0");
  expect_outcome(transcriber.run({random_frames(2)}), 1, "\"predictor.bias_hh_l0\" is missing");
}

TEST_CASE("the tokens may be saved as Windows does") {
  const Transcriber transcriber;
  std::string text = "\xef\xbb\xbf_\r\n \r\n";
  for (char letter = 'A'; letter <= 'Z'; ++letter) text += {letter, '\r', '\n'};
  std::ofstream(transcriber / "tokens.txt") << text << "\r\n";
  expect_outcome(run_program({TRANSDUCER, "--tokens", transcriber / "tokens.txt"}), 0, "HELLO");
}

TEST_CASE("a bad option of the transducer is named") {
  const Transcriber transcriber;
  std::ofstream(transcriber / "tokens.txt") << "_\na\n";
  expect_outcome(run_program({TRANSDUCER, "--tokens", transcriber / "tokens.txt"}), 1,
                 "tokens.txt has 2 lines, but the model has 28 tokens");
  expect_outcome(run_program({TRANSDUCER, "--tokens", transcriber / "absent.txt"}), 1,
                 "absent.txt: No such file");
  expect_outcome(run_program({TRANSDUCER, "--max-symbols=0"}), 105, "--max-symbols");
  expect_outcome(transcriber.run({}), 107, "--weights requires utterances");
  expect_outcome(run_program({TRANSDUCER, "--weights", transcriber / "weights", "--save",
                              transcriber / "weights", transducer_data / "random.npy"}),
                 1, "--save would replace the weights");
}

TEST_SUITE_END();
