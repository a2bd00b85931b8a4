// The cases as a user would write them. Each follows its namesake in on_jax.py.

#include "cases.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "fft_cases.h"
#include "loop_cases.h"
#include "solver_cases.h"
#include "spectra_cases.h"

namespace weft::bench {
namespace {

Outputs tiny_call(const Inputs& v) { return {tanh(v.at("x") * v.at("y") + 1) * 0.5 - v.at("x")}; }

Outputs bias_gelu(const Inputs& v) { return {gelu(v.at("x") + v.at("bias")) * v.at("gate")}; }

Outputs row_softmax(const Inputs& v) { return {softmax(v.at("x"), -1)}; }

Outputs residual_layer_norm(const Inputs& v) {
  return {layer_norm(v.at("x") + v.at("residual"), v.at("gain"), v.at("bias"))};
}

Outputs joiner(const Inputs& v) {
  const Tensor joint = tanh(unsqueeze(v.at("enc"), 2) + unsqueeze(v.at("pred"), 1));
  return {log_softmax(matmul(joint, v.at("w")) + v.at("bias"), -1)};
}

template <Reduce How>
Outputs pass_messages(const Inputs& v) {
  const Tensor messages = take(v.at("x"), v.at("src")) * unsqueeze(v.at("weight"), 1);
  return {index_reduce(v.at("x"), 0, v.at("dst"), messages, How)};
}

Outputs assoc_cumsum(const Inputs& v) { return {cumsum(v.at("x"), v.at("x").rank() / 2)}; }

Outputs assoc_linear(const Inputs& v) {
  const auto combine = [](const auto& p, const auto& q) {
    return std::pair{p.first * q.first, q.first * p.second + q.second};
  };
  return {associative_scan(combine, std::pair{v.at("a"), v.at("b")}).second};
}

Outputs assoc_matmul(const Inputs& v) {
  return {associative_scan([](const Tensor& a, const Tensor& b) { return matmul(a, b); }, v.at("m"))};
}

constexpr int head = 64;

// The weights of one layer of a transformer.
struct Layer {
  const Inputs& v;
  int number;

  const Tensor& at(const std::string& name) const { return v.at(name + std::to_string(number)); }
  Tensor dense(const std::string& name, const Tensor& x) const {
    return matmul(x, at(name + "_w")) + at(name + "_b");
  }
  Tensor norm(const std::string& name, const Tensor& x) const {
    return layer_norm(x, at(name + "_w"), at(name + "_b"));
  }
};

int layer_count(const Inputs& v) {
  int count = 0;
  while (v.contains("qkv_w" + std::to_string(count))) ++count;
  return count;
}

Tensor encoder_layer(const Layer& layer, Tensor x) {
  const Shape heads{x.shape(0), x.shape(1), 3, x.shape(2) / head, head};
  const Tensor qkv = transpose(reshape(layer.dense("qkv", layer.norm("norm1", x)), heads), {2, 0, 3, 1, 4});
  const Tensor scores = matmul(qkv[0], matrix_transpose(qkv[1])) * std::pow(head, -0.5);
  const Tensor mixed = matmul(softmax(scores, -1), qkv[2]);
  x = x + layer.dense("out", reshape(transpose(mixed, {0, 2, 1, 3}), x.shape()));
  return x + layer.dense("down", gelu(layer.dense("up", layer.norm("norm2", x))));
}

Tensor encoder(const Inputs& v, Tensor x) {
  for (int i = 0; i < layer_count(v); ++i) x = encoder_layer({v, i}, x);
  return x;
}

Outputs vit(const Inputs& v) {
  Tensor x = conv2d(v.at("image"), v.at("patch_w"), {.stride = 16}) + reshape(v.at("patch_b"), {-1, 1, 1});
  const Dim batch = x.shape(0), width = x.shape(1);
  x = swapaxes(reshape(x, {batch, width, -1}), 1, 2);
  x = concatenate({broadcast_to(v.at("cls"), {batch, 1, width}), x}, 1) + v.at("pos");
  x = layer_norm(encoder(v, x), v.at("norm_w"), v.at("norm_b"));
  return {matmul(x[{Range{}, 0}], v.at("head_w")) + v.at("head_b")};
}

Outputs length_sweep(const Inputs& v) { return {encoder(v, v.at("x"))}; }

Outputs resnet18(const Inputs& v) {
  const auto layer = [&](const std::string& name, const Tensor& x, int stride = 1) {
    const auto of_channel = [&](const char* part) { return reshape(v.at(name + part), {-1, 1, 1}); };
    const Tensor& w = v.at(name + "_w");
    const Tensor y = conv2d(x, w, {.stride = stride, .padding = static_cast<int>(w.shape(2).value() / 2)});
    return (y - of_channel("_mean")) * rsqrt(of_channel("_var") + 1e-5) * of_channel("_gain") +
           of_channel("_b");
  };
  Tensor x = max_pool2d(relu(layer("stem", v.at("image"), 2)), 3, {.stride = 2, .padding = 1});
  for (int block = 0; block < 8; ++block) {
    const std::string i = std::to_string(block);
    const bool halves = v.contains("skip" + i + "_w");
    const Tensor y = layer("second" + i, relu(layer("first" + i, x, halves ? 2 : 1)));
    x = relu(y + (halves ? layer("skip" + i, x, 2) : x));
  }
  return {matmul(mean(x, {2, 3}), v.at("head_w")) + v.at("head_b")};
}

// Each layer's keys and values, as [past, heads, head].
using Cache = std::vector<std::pair<Tensor, Tensor>>;

// The logits that follow `token`, which has the shape [1], and the cache with its rows added.
std::pair<Tensor, Cache> gpt2_step(const Inputs& v, const Tensor& token, Cache cache) {
  const auto by_head = [](const Tensor& y) { return swapaxes(y, 0, 1); };
  Tensor x = v.at("embed")[token] + v.at("pos")[cache.front().first.shape(0) + arange(1)];
  for (int i = 0; auto& [keys, values] : cache) {
    const Layer layer{v, i++};
    const auto [q, k, value] =
        split<3>(reshape(layer.dense("qkv", layer.norm("norm1", x)), {1, -1, head}), 1);
    keys = concatenate({keys, k});
    values = concatenate({values, value});
    x = x + layer.dense("out", reshape(attention(by_head(q), by_head(keys), by_head(values)), x.shape()));
    x = x + layer.dense("down", gelu_tanh(layer.dense("up", layer.norm("norm2", x))));
  }
  return {linear(layer_norm(x[0], v.at("norm_w"), v.at("norm_b")), v.at("embed")), cache};
}

// One jitted call and one evaluation for each token, as when the next token depends on the logits.
struct Gpt2Decode {
  Jitted<decltype(&gpt2_step)> step{gpt2_step};

  Outputs operator()(const Inputs& v) const {
    Cache cache;
    for (int i = 0; i < layer_count(v); ++i)
      cache.emplace_back(Layer{v, i}.at("keys"), Layer{v, i}.at("values"));
    Outputs all;
    for (const std::int64_t token : v.at("tokens").to_vector<std::int64_t>()) {
      auto [logits, grown] = step(v, tensor(std::vector{token}), dynamic(cache, 0, "past"));
      eval(logits, grown);
      all.push_back(logits);
      cache = std::move(grown);
    }
    return all;
  }
};

}  // namespace

std::vector<Case> cases() {
  std::vector<Case> all = {
      {"tiny_call", jit(tiny_call)},
      {"bias_gelu", jit(bias_gelu)},
      {"softmax", jit(row_softmax)},
      {"layer_norm", jit(residual_layer_norm)},
      {"joiner", jit(joiner)},
      {"scatter_sum", jit(pass_messages<Reduce::sum>)},
      {"scatter_amax", jit(pass_messages<Reduce::amax>)},
      {"assoc_cumsum", jit(assoc_cumsum)},
      {"assoc_linear", jit(assoc_linear)},
      {"assoc_matmul", jit(assoc_matmul)},
      {"vit", jit(vit)},
      {"resnet18", jit(resnet18)},
      {.name = "length_sweep", .function = jit(length_sweep), .sweeps = true},
      {"gpt2_decode", Gpt2Decode{}},
  };
  std::ranges::move(solver_cases(), std::back_inserter(all));
  std::ranges::move(spectra_cases(), std::back_inserter(all));
  std::ranges::move(loop_cases(), std::back_inserter(all));
  std::ranges::move(fft_cases(), std::back_inserter(all));
  return all;
}

}  // namespace weft::bench
