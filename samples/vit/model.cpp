#include "model.h"

namespace vit {

using namespace weft;

Tensor Linear::operator()(const Tensor& x) const { return linear(x, weight, bias); }

Tensor LayerNorm::operator()(const Tensor& x) const { return layer_norm(x, weight, bias, epsilon); }

Tensor Embeddings::positions_for(const Dim& down, const Dim& across) const {
  // Comparing a symbol would tie the trace to the answer, and cost a second compile.
  if (down.is_static() && across.is_static() && down == grid && across == grid) return positions;
  Tensor map = transpose(reshape(slice(positions, 1, 1), {1, grid, grid, -1}), {0, 3, 1, 2});
  map = resize(map, down, across, {.mode = Interpolation::bicubic});
  return concatenate({slice(positions, 1, 0, 1), swapaxes(flatten(map, 2), 1, 2)}, 1);
}

Tensor Embeddings::operator()(const Tensor& pixels) const {
  const Tensor patches = conv2d(pixels, filters, {.stride = patch});
  const Tensor tokens = swapaxes(flatten(patches, 2), 1, 2) + bias;
  const Tensor first = broadcast_to(class_token, {tokens.shape(0), 1, tokens.shape(2)});
  return concatenate({first, tokens}, 1) + positions_for(patches.shape(2), patches.shape(3));
}

Tensor SelfAttention::operator()(const Tensor& x) const {
  const auto by_head = [&](const Tensor& y) {
    return swapaxes(reshape(y, {x.shape(0), x.shape(1), heads, -1}), 1, 2);
  };
  const Tensor mixed = attention(by_head(query(x)), by_head(key(x)), by_head(value(x)));
  return output(flatten(swapaxes(mixed, 1, 2), 2));
}

Tensor Layer::operator()(Tensor x) const {
  x = x + attend(norm_before(x));
  return x + down(gelu(up(norm_after(x))));
}

Tensor Model::operator()(const Tensor& pixels) const {
  Tensor x = embed(pixels);
  for (const Layer& layer : layers) x = layer(x);
  return classifier(norm(x[{Range{}, 0}]));
}

}  // namespace vit
