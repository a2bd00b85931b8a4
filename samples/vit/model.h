#pragma once

#include <weft/weft.h>

#include <optional>
#include <vector>

// The Vision Transformer of Dosovitskiy et al., "An Image is Worth 16x16 Words". Each module is a plain
// struct, and so a tree: jit takes the whole model as one argument.
namespace vit {

using weft::Dim;
using weft::Tensor;

/// [..., in] to [..., out].
struct Linear {
  Tensor weight;               ///< [out, in]
  std::optional<Tensor> bias;  ///< [out]

  Tensor operator()(const Tensor& x) const;
};

/// Normalises the last axis.
struct LayerNorm {
  Tensor weight, bias;  ///< [width]
  double epsilon;

  Tensor operator()(const Tensor& x) const;
};

/// Pixels [batch, 3, rows, columns] to tokens [batch, 1 + patches, width]. The first token is for the class.
struct Embeddings {
  Tensor filters;      ///< [width, 3, patch, patch]
  Tensor bias;         ///< [width]
  Tensor class_token;  ///< [1, 1, width]
  Tensor positions;    ///< [1, 1 + grid * grid, width]
  int patch;           ///< The pixels along a side of a patch.
  int grid;            ///< The patches along a side of a training image.

  /// `positions`, resampled for an image of `down` by `across` patches.
  [[nodiscard]] Tensor positions_for(const Dim& down, const Dim& across) const;
  Tensor operator()(const Tensor& pixels) const;
};

/// Mixes the tokens of [batch, tokens, width].
struct SelfAttention {
  Linear query, key, value, output;
  int heads;

  Tensor operator()(const Tensor& x) const;
};

/// Attention and then a perceptron, each behind a norm and beside a residual connection.
struct Layer {
  LayerNorm norm_before;
  SelfAttention attend;
  LayerNorm norm_after;
  Linear up, down;

  Tensor operator()(Tensor x) const;
};

/// Pixels [batch, 3, rows, columns] to logits [batch, classes].
struct Model {
  Embeddings embed;
  std::vector<Layer> layers;
  LayerNorm norm;
  Linear classifier;

  Tensor operator()(const Tensor& pixels) const;
};

}  // namespace vit
