#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "model.h"

namespace gpt2 {

/// How a token is chosen from its logits.
struct Sampling {
  double temperature = 0;  ///< Divides the logits. With 0 the likeliest token wins.
  int top_k = 0;           ///< How many of the likeliest tokens take part, or 0 for all.
};

/// The model gave a logit that is infinite or not a number.
struct BadLogits : std::runtime_error {
  BadLogits() : std::runtime_error("these weights give logits that are not finite") {}
};

/// Continues one text at a time. It compiles twice in all: for a prompt of any length, and for one token.
class Decoder {
 public:
  /// `seed` fixes all the draws, over all the texts.
  Decoder(Model model, Sampling sampling, std::uint64_t seed);

  /// Starts a new text with `prompt`, which is not empty, and chooses the token that follows.
  int start(std::span<const int> prompt);
  /// Adds `token` to the text, and chooses the one that follows.
  int next(int token);
  /// The program of `next`.
  [[nodiscard]] std::string dump(weft::Stage stage) const;

 private:
  // What one step leaves to the next.
  struct State {
    Cache cache;
    weft::rng::Key key;
  };
  struct Step {
    Tensor token;      // The one chosen.
    Tensor is_finite;  // Whether all the logits were.
    State state;
  };

  static Step step(const Model& model, const Sampling& sampling, const Tensor& tokens, State state);
  [[nodiscard]] Step record_next(int token) const;
  int accept(Step step);

  Model model_;
  Sampling sampling_;
  State state_;
  // Two, since the trace for any length would serve one token as well, with tiles made for many.
  weft::Jitted<decltype(&step)> on_prompt_{step}, on_token_{step};
};

}  // namespace gpt2
