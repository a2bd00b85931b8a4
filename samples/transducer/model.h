#pragma once

#include <weft/weft.h>

// A transducer (Graves, "Sequence Transduction with Recurrent Neural Networks", 2012). Layouts are PyTorch's.
namespace transducer {

/// The token that means "go on to the next frame". The predictor also starts from it.
inline constexpr int blank = 0;

/// A fully connected layer.
struct Linear {
  weft::Tensor weight, bias;  ///< [out, in] and [out]

  /// From [..., in] to [..., out].
  weft::Tensor operator()(const weft::Tensor& x) const;
};

/// One layer of long short-term memory.
struct Lstm {
  /// What it remembers.
  struct State {
    weft::Tensor hidden, cell;  ///< [width]
  };
  Linear input, recurrent;  ///< Each gives the four gates.

  /// Zeros.
  [[nodiscard]] State start() const;
  /// The state after one more input.
  [[nodiscard]] State step(const State& state, const weft::Tensor& x) const;
  /// The hidden state after each input: from [steps, in] to [steps, width].
  weft::Tensor operator()(const weft::Tensor& xs) const;
};

/// The encoder hears the frames, the predictor reads the labels so far, and the joiner picks the next token.
struct Model {
  Lstm encoder;                 ///< Over the frames.
  Linear encoder_projection;    ///< To the joint width.
  weft::Tensor embedding;       ///< [vocabulary, in]
  Lstm predictor;               ///< Over the embedded labels.
  Linear predictor_projection;  ///< To the joint width.
  Linear joiner;                ///< From the joint width to the vocabulary.

  /// From [frames, features] to [frames, joint].
  [[nodiscard]] weft::Tensor encode(const weft::Tensor& features) const;
  /// The log-probabilities of the next token. The leading axes broadcast.
  [[nodiscard]] weft::Tensor join(const weft::Tensor& encoded, const weft::Tensor& predicted) const;
  /// Those log-probabilities at every frame, after every prefix of `labels`: [frames, labels + 1,
  /// vocabulary].
  [[nodiscard]] weft::Tensor lattice(const weft::Tensor& features, const weft::Tensor& labels) const;
};

/// The log-probability of `labels`, summed over all the paths through their lattice. Training maximises it.
weft::Tensor log_probability(const weft::Tensor& lattice, const weft::Tensor& labels);

/// Labels in a buffer, since no size may depend on data.
struct Transcript {
  weft::Tensor tokens;  ///< i64[frames * max_symbols], with blanks after the labels.
  weft::Tensor length;  ///< The number of labels.
};

/// Takes the likeliest token each time, and at most `max_symbols` labels from one frame.
Transcript decode(const Model& model, const weft::Tensor& features, int max_symbols);

}  // namespace transducer
