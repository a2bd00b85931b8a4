#pragma once

#include <weft/weft.h>

#include <vector>

// GPT-2, of Radford et al., "Language Models are Unsupervised Multitask Learners". Each module is a plain
// struct, and so a tree: jit takes the whole model as one argument.
namespace gpt2 {

using weft::Tensor;

/// What one layer keeps of the tokens so far.
struct LayerCache {
  /// [past, heads, width / heads]. The length comes first, so that appending moves nothing.
  Tensor keys, values;
};

/// The key-value cache: an entry for each layer.
using Cache = std::vector<LayerCache>;

/// [length, in] to [length, out].
struct Linear {
  Tensor weight;  ///< [in, out]
  Tensor bias;    ///< [out]

  Tensor operator()(const Tensor& x) const;
};

/// Normalises the last axis.
struct LayerNorm {
  Tensor weight, bias;  ///< [width]
  double epsilon;

  Tensor operator()(const Tensor& x) const;
};

/// Adds the tokens of [length, width] to the cache, and lets each attend to itself and all before it.
struct SelfAttention {
  Linear qkv, output;
  int heads;

  Tensor operator()(const Tensor& x, LayerCache& cache) const;
};

/// Attention and then a perceptron, each behind a norm and beside a residual connection.
struct Layer {
  LayerNorm norm_before;
  SelfAttention attend;
  LayerNorm norm_after;
  Linear up, down;

  Tensor operator()(Tensor x, LayerCache& cache) const;
};

/// Adds tokens [length] to the cache, and gives the logits [vocabulary] of the one that follows them.
struct Model {
  Tensor embeddings;  ///< [vocabulary, width]. They make the logits too.
  Tensor positions;   ///< [context, width]
  std::vector<Layer> layers;
  LayerNorm norm;

  Tensor operator()(const Tensor& tokens, Cache& cache) const;
  /// The cache of no tokens.
  [[nodiscard]] Cache empty_cache() const;
};

}  // namespace gpt2
