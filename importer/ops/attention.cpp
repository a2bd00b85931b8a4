#include <weft/weft.h>

#include <cmath>
#include <limits>

#include "importer/ops/helpers.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

constexpr double hidden_score = -std::numeric_limits<double>::infinity();

// From [batch, length, heads * width] to [batch, heads, length, width].
Tensor split_heads(const Tensor& x, const Dim& heads) {
  return swapaxes(reshape(x, {x.shape(0), x.shape(1), heads, x.shape(2) / heads}), 1, 2);
}

Tensor join_heads(const Tensor& x) { return flatten(swapaxes(x, 1, 2), 2); }

// Gives each head of `query` the one of `x` that its group shares.
Tensor shared_by_groups(const Tensor& x, const Tensor& query) {
  return x.shape(1) == query.shape(1) ? x : repeat(x, query.shape(1) / x.shape(1), 1);
}

// What is added to the scores: the mask, and minus infinity for later and for padded keys.
std::optional<Tensor> attention_bias(const Call& c, const Tensor& query, const Dim& keys) {
  if (!c.has(3) && !c.has(6) && !c.flag("is_causal")) return std::nullopt;
  Tensor bias = zeros({}, query.dtype());
  if (c.has(3)) {
    bias = c[3].dtype() == bool_ ? where(c[3], bias, hidden_score) : c[3].to(query.dtype());
    if (bias.shape(-1) < keys) bias = pad(bias, -1, 0, keys - bias.shape(-1), hidden_score);
  }
  if (c.flag("is_causal")) {
    // ONNX's reference starts the diagonal at the first key, and ONNX Runtime ends it at the last valid one.
    if (c.has(6)) unsupported("is_causal with nonpad_kv_seqlen: give attn_mask instead");
    const Dim past = c.has(4) ? c[4].shape(2) : 0;
    bias = where(arange(keys) <= unsqueeze(arange(query.shape(2)) + past, 1), bias, hidden_score);
  }
  return c.has(6) ? where(arange(keys) < along_axis(c[6], 0, 4), bias, hidden_score) : bias;
}

// The result, and the scores after the step that the node asks for. weft's own op has no cap, and hides them.
std::pair<Tensor, Tensor> attend_in_steps(const Call& c, const Tensor& query, const Tensor& key,
                                          const Tensor& value, const std::optional<Tensor>& bias,
                                          double scale) {
  const double cap = c.real("softcap", 0);
  Tensors steps{matmul(widened(query), matrix_transpose(key)) * scale};
  steps.push_back(cap > 0 ? tanh(steps.back() / cap) * cap : steps.back());
  steps.push_back(bias ? where(*bias == hidden_score, hidden_score, steps.back() + *bias) : steps.back());
  steps.push_back(where(all(steps.back() == hidden_score, -1, keepdims), 0, softmax(steps.back())));
  const int shown = c.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= std::ssize(steps)) malformed("qk_matmul_output_mode cannot be {}", shown);
  // With the scores as its mask, weft's op keeps the hidden values out of the result.
  const auto blank = [&](const Tensor& x) {
    return zeros({x.shape(0), x.shape(1), x.shape(2), 1}, steps[2].dtype());
  };
  const Tensor mixed =
      bias ? attention(blank(query), blank(key), value, {.mask = steps[2]}) : matmul(steps[3], value);
  return {mixed.to(query.dtype()), steps[shown].to(query.dtype())};
}

Tensors dot_product_attention(const Call& c) {
  const bool is_packed = c[0].rank() == 3;
  const auto heads = [&](std::size_t position, std::string_view count) {
    return is_packed ? split_heads(c.with_rank(position, 3), c.count(count)) : c.with_rank(position, 4);
  };
  const auto with_past = [&](std::size_t position) {
    const Tensor now = heads(position, "kv_num_heads");
    return c.has(position + 3) ? concatenate({c[position + 3], now}, 2) : now;
  };
  const Tensor query = heads(0, "q_num_heads");
  Tensors results{{}, with_past(1), with_past(2), {}};
  const Tensor key = shared_by_groups(results[1], query);
  const Tensor value = shared_by_groups(results[2], query);
  const std::optional<Tensor> bias = attention_bias(c, query, key.shape(2));
  const double scale =
      c.has_attribute("scale") ? c.real("scale") : 1 / std::sqrt(static_cast<double>(query.shape(3).value()));
  if (c.outputs() > 3 || c.real("softcap", 0) > 0) {
    std::tie(results[0], results[3]) = attend_in_steps(c, query, key, value, bias, scale);
  } else {
    results[0] = attention(query, key, value, {.mask = bias, .scale = scale}).to(query.dtype());
  }
  if (is_packed) results[0] = join_heads(results[0]);
  return results;
}

Tensor rotary_embedding(const Call& c) {
  const bool is_packed = c[0].rank() == 3;
  const Tensor x = is_packed ? split_heads(c[0], c.count("num_heads")) : c.with_rank(0, 4);
  const Dim half = (c.flag("rotary_embedding_dim") ? c.count("rotary_embedding_dim") : x.shape(3)) / 2;
  const auto factor = [&](std::size_t position) {
    return unsqueeze(slice(c.has(3) ? take(c[position], c[3]) : c[position], 2, 0, half), 1);
  };
  const Tensors parts = split_sizes(x, {2 * half, x.shape(3) - 2 * half}, 3);
  // The two numbers of a pair are neighbours, or half the width apart.
  const int pair_axis = c.flag("interleaved") ? 4 : 3;
  Dims paired{x.shape(0), x.shape(1), x.shape(2), half};
  paired.emplace(paired.begin() + pair_axis, 2);
  const Tensor real = select(reshape(parts[0], paired), pair_axis, 0);
  const Tensor imaginary = select(reshape(parts[0], paired), pair_axis, 1);
  const Tensor turned =
      stack({factor(1) * real - factor(2) * imaginary, factor(2) * real + factor(1) * imaginary}, pair_axis);
  const Tensor y = concatenate({flatten(turned, 3), parts[1]}, 3);
  return is_packed ? join_heads(y) : y;
}

// A scan over time of a state [batch, heads, key width, value width].
Tensors linear_attention(const Call& c) {
  const std::string_view rule = c.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const int heads = c.count("kv_num_heads");
  const auto by_head = [&](std::size_t position, const Dim& count) {
    return split_heads(widened(c.with_rank(position, 3)), count);
  };
  struct Step {
    Tensor query, key, value;
    std::optional<Tensor> decay{}, rate{};
  };
  Step steps{by_head(0, c.count("q_num_heads")), by_head(1, heads), by_head(2, heads)};
  if (rule.starts_with("gated")) steps.decay = exp(by_head(4, heads));
  if (rule.ends_with("delta")) steps.rate = by_head(5, c[5].shape(-1));

  const auto step = [](Tensor state, const Step& now) {
    if (now.decay) state = state * unsqueeze(*now.decay, -1);
    const Tensor key = unsqueeze(now.key, -1);
    state += outer(now.key, now.rate ? *now.rate * (now.value - sum(key * state, -2)) : now.value);
    return std::pair{state, sum(unsqueeze(now.query, -1) * shared_by_groups(state, now.query), -2)};
  };
  const Tensor none = zeros({c[0].shape(0), heads, steps.key.shape(3), steps.value.shape(3)}, c[0].dtype());
  const auto [state, ys] = scan(step, c.input_or(3, none).to(steps.key.dtype()), steps, {.axis = 2});
  const double scale = c.real("scale", 0) != 0
                           ? c.real("scale")
                           : 1 / std::sqrt(static_cast<double>(steps.key.shape(3).value()));
  return {join_heads(ys * scale).to(c[0].dtype()), state.to(c.input_or(3, none).dtype())};
}

Tensors causal_convolution(const Call& c) {
  const Tensor& x = c.with_rank(0, 3);
  const Dim kept = c.with_rank(1, 3).shape(2) - 1;
  const Tensor history = concatenate({c.input_or(3, zeros({x.shape(0), x.shape(1), kept}, x.dtype())), x}, 2);
  Tensor y = conv1d(widened(history), c[1], {.groups = static_cast<int>(c[1].shape(0).value())});
  if (c.has(2)) y += along_axis(c[2], 1, 3);
  if (c.choice("activation", {"none", "silu", "swish"}) != "none") y = silu(y);
  return {y.to(x.dtype()), split_sizes(history, {x.shape(2), kept}, 2)[1]};
}

}  // namespace

Rows attention_rows() {
  return {
      {"Attention", dot_product_attention,
       "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"},
      {"CausalConvWithState", causal_convolution, "activation"},
      {"LinearAttention", linear_attention, "chunk_size kv_num_heads q_num_heads scale update_rule"},
      {"RotaryEmbedding", rotary_embedding, "interleaved num_heads rotary_embedding_dim"},
  };
}

}  // namespace weft::importer
