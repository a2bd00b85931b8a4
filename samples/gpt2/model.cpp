#include "model.h"

namespace gpt2 {

using namespace weft;

Tensor Linear::operator()(const Tensor& x) const { return matmul(x, weight) + bias; }

Tensor LayerNorm::operator()(const Tensor& x) const { return layer_norm(x, weight, bias, epsilon); }

Tensor SelfAttention::operator()(const Tensor& x, LayerCache& cache) const {
  const auto [query, key, value] = split<3>(reshape(qkv(x), {x.shape(0), 3 * heads, x.shape(1) / heads}), 1);
  cache.keys = concatenate({cache.keys, key});
  cache.values = concatenate({cache.values, value});
  const auto by_head = [](const Tensor& y) { return swapaxes(y, 0, 1); };
  const Tensor mixed =
      attention(by_head(query), by_head(cache.keys), by_head(cache.values), {.causal = true});
  return output(flatten(swapaxes(mixed, 0, 1), 1));
}

Tensor Layer::operator()(Tensor x, LayerCache& cache) const {
  x = x + attend(norm_before(x), cache);
  return x + down(gelu_tanh(up(norm_after(x))));
}

Tensor Model::operator()(const Tensor& tokens, Cache& cache) const {
  const Dim past = cache.front().keys.shape(0);
  Tensor x = embeddings[tokens] + positions[past + arange(tokens.shape(0))];
  for (std::size_t i = 0; i < layers.size(); ++i) x = layers[i](x, cache[i]);
  return linear(norm(x[-1]), embeddings);
}

Cache Model::empty_cache() const {
  const int heads = layers.front().attend.heads;
  const Tensor none = tensor(std::vector<float>(), {0, heads, embeddings.shape(1) / heads});
  return Cache(layers.size(), {none, none});
}

}  // namespace gpt2
