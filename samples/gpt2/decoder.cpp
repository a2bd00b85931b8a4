#include "decoder.h"

#include <utility>
#include <vector>

namespace gpt2 {
namespace {

using namespace weft;

Tensor choose(const Tensor& logits, const Sampling& sampling, const rng::Key& key) {
  if (sampling.temperature == 0) return argmax(logits, 0);
  if (sampling.top_k == 0) return rng::categorical(key, logits / sampling.temperature);
  const auto [best, tokens] = topk(logits, minimum(Dim(sampling.top_k), logits.shape(0)));
  return tokens[rng::categorical(key, best / sampling.temperature)];
}

}  // namespace

Decoder::Decoder(Model model, Sampling sampling, std::uint64_t seed)
    : model_(std::move(model)), sampling_(sampling), state_{model_.empty_cache(), rng::key(seed)} {}

int Decoder::start(std::span<const int> prompt) {
  state_.cache = model_.empty_cache();
  const Tensor tokens = tensor(std::vector(prompt.begin(), prompt.end()));
  return accept(on_prompt_(model_, sampling_, dynamic(tokens, 0, "length"), state_));
}

int Decoder::next(int token) { return accept(record_next(token)); }

std::string Decoder::dump(Stage stage) const { return weft::dump(record_next(0), stage); }

Decoder::Step Decoder::step(const Model& model, const Sampling& sampling, const Tensor& tokens, State state) {
  const Tensor logits = model(tokens, state.cache);
  const auto [now, later] = rng::split(state.key);
  return {choose(logits, sampling, now), all(isfinite(logits)), {state.cache, later}};
}

Decoder::Step Decoder::record_next(int token) const {
  return on_token_(model_, sampling_, tensor(std::vector{token}),
                   State{dynamic(state_.cache, 0, "past"), state_.key});
}

int Decoder::accept(Step step) {
  if (!step.is_finite.item<bool>()) throw BadLogits();
  state_ = std::move(step.state);
  return step.token.item<int>();
}

}  // namespace gpt2
