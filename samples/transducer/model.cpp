#include "model.h"

#include <limits>
#include <utility>

namespace transducer {

using namespace weft;

Tensor Linear::operator()(const Tensor& x) const { return linear(x, weight, bias); }

Lstm::State Lstm::start() const {
  const Tensor nothing = zeros({recurrent.weight.shape(1)});
  return {nothing, nothing};
}

Lstm::State Lstm::step(const State& state, const Tensor& x) const {
  const auto [in, forget, candidate, out] = split<4>(input(x) + recurrent(state.hidden));
  const Tensor cell = sigmoid(forget) * state.cell + sigmoid(in) * tanh(candidate);
  return {sigmoid(out) * tanh(cell), cell};
}

Tensor Lstm::operator()(const Tensor& xs) const {
  const auto body = [&](const State& state, const Tensor& x) {
    const State next = step(state, x);
    return std::pair{next, next.hidden};
  };
  return scan(body, start(), xs).second;
}

Tensor Model::encode(const Tensor& features) const { return encoder_projection(encoder(features)); }

Tensor Model::join(const Tensor& encoded, const Tensor& predicted) const {
  return log_softmax(joiner(tanh(encoded + predicted)));
}

Tensor Model::lattice(const Tensor& features, const Tensor& labels) const {
  const Tensor predicted = predictor_projection(predictor(take(embedding, pad(labels, 0, 1, 0, blank))));
  return join(unsqueeze(encode(features), 1), predicted);
}

Tensor log_probability(const Tensor& lattice, const Tensor& labels) {
  constexpr float never = -std::numeric_limits<float>::infinity();
  // A path reaches a prefix from the frame before by a blank, or from the prefix before by a label.
  const auto next_prefix = [](const Tensor& shorter, const std::pair<Tensor, Tensor>& ways) {
    const auto& [entering, label] = ways;
    const Tensor here = logaddexp(entering, shorter + label);
    return std::pair{here, here};
  };
  const auto next_frame = [&](const Tensor& entering, const Tensor& scores) {
    const Tensor label_scores = flatten(gather(scores, 1, unsqueeze(labels, 1)));
    const Tensor here =
        scan(next_prefix, tensor(never), std::pair{entering, pad(label_scores, 0, 1, 0)}).second;
    return here + select(scores, 1, blank);
  };
  return fold(next_frame, pad(zeros({1}), 0, 0, labels.shape(0), never), lattice)[-1];
}

Transcript decode(const Model& model, const Tensor& features, int max_symbols) {
  struct Search {
    Tensor frame, symbols;  // The frame at hand, and the labels that it has given.
    Lstm::State state;      // The predictor's, after the transcript,
    Tensor predicted;       // and its projection.
    Transcript transcript;
  };
  const Tensor encoded = model.encode(features);
  const Dim frames = encoded.shape(0);
  const Tensor zero = zeros({}, i64);

  const auto feed_predictor = [&](Search search, const Tensor& token) {
    search.state = model.predictor.step(search.state, model.embedding[token]);
    search.predicted = model.predictor_projection(search.state.hidden);
    return search;
  };
  const auto emit = [&](Search search, const Tensor& token) {
    auto& [tokens, length] = search.transcript;
    tokens = update_slice(tokens, 0, length, unsqueeze(token, 0));
    length += 1;
    search.symbols += 1;
    return feed_predictor(search, token);
  };
  const auto advance = [&](Search search) {
    search.frame += 1;
    search.symbols = zero;
    return search;
  };
  const auto step = [&](const Search& search) {
    const Tensor token = argmax(model.join(encoded[search.frame], search.predicted));
    return cond((token == blank) | (search.symbols == max_symbols),  //
                [&] { return advance(search); }, [&] { return emit(search, token); });
  };

  const Search empty{.frame = zero,
                     .symbols = zero,
                     .state = model.predictor.start(),
                     .predicted = {},
                     .transcript = {full({frames * max_symbols}, blank, i64), zero}};
  const auto frames_remain = [&](const Search& search) { return search.frame < frames; };
  return while_loop(frames_remain, step, feed_predictor(empty, tensor(blank))).transcript;
}

}  // namespace transducer
