// The cases as a user would write them. Each follows its namesake in on_jax.py.

#include "cases.h"

#include <cmath>
#include <tuple>
#include <utility>

namespace weft::bench {
namespace {

using std::pair;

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

Outputs scan_ema(const Inputs& v) {
  const auto step = [&](Tensor level, const Tensor& x) {
    level = level + v.at("alpha") * (x - level);
    return pair{level, level};
  };
  return {scan(step, zeros_like(v.at("alpha")), v.at("xs")).second};
}

Outputs scan_kalman(const Inputs& v) {
  const Tensor &f = v.at("f"), &h = v.at("h"), &q = v.at("q"), &r = v.at("r");
  const auto step = [&](const pair<Tensor, Tensor>& carry, const Tensor& z) {
    auto [x, p] = carry;
    x = matmul(f, x);
    p = matmul(matmul(f, p), transpose(f)) + q;
    const Tensor miss = z - matmul(h, x);
    const Tensor s = matmul(matmul(h, p), transpose(h)) + r;
    const Tensor det = s[{0, 0}] * s[{1, 1}] - s[{0, 1}] * s[{1, 0}];
    const Tensor inverse = reshape(stack({s[{1, 1}], -s[{0, 1}], -s[{1, 0}], s[{0, 0}]}), {2, 2}) / det;
    const Tensor gain = matmul(matmul(p, transpose(h)), inverse);
    x = x + matmul(gain, miss);
    p = p - matmul(matmul(gain, h), p);
    return pair{pair{x, p}, pair{x, -0.5 * (matmul(miss, matmul(inverse, miss)) + log(det))}};
  };
  const auto [states, log_densities] = scan(step, pair{zeros({4}), eye(4)}, v.at("zs")).second;
  return {states, log_densities};
}

Outputs scan_pendulums(const Inputs& v) {
  constexpr double dt = 0.01;
  const auto step = [&](const pair<Tensor, Tensor>& carry, const Tensor& torque) {
    const auto pull = [&](const Tensor& angle, const Tensor& speed) {
      return torque - sin(angle) - 0.1 * speed;
    };
    const auto& [a, s] = carry;
    const Tensor k1 = pull(a, s);
    const Tensor s2 = s + dt / 2 * k1;
    const Tensor k2 = pull(a + dt / 2 * s, s2);
    const Tensor s3 = s + dt / 2 * k2;
    const Tensor k3 = pull(a + dt / 2 * s2, s3);
    const Tensor s4 = s + dt * k3;
    const Tensor k4 = pull(a + dt * s3, s4);
    return pair{a + dt / 6 * (s + 2 * s2 + 2 * s3 + s4), s + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)};
  };
  const auto [angle, speed] = fold(step, pair{v.at("angle"), v.at("speed")}, v.at("torque"));
  return {angle, speed};
}

Outputs scan_hmm(const Inputs& v) {
  const auto step = [&](Tensor belief, const Tensor& log_emit) {
    belief = logsumexp(unsqueeze(belief, 1) + v.at("log_move"), 0) + log_emit;
    belief = belief - max(belief);
    return pair{belief, belief};
  };
  return {scan(step, zeros_like(v.at("log_emit")[0]), v.at("log_emit")).second};
}

Outputs scan_lstm(const Inputs& v) {
  const auto step = [&](const pair<Tensor, Tensor>& carry, const Tensor& x) {
    auto [h, c] = carry;
    const auto [i, f, g, o] = split<4>(matmul(x, v.at("wx")) + matmul(h, v.at("wh")) + v.at("bias"), -1);
    c = sigmoid(f) * c + sigmoid(i) * tanh(g);
    h = sigmoid(o) * tanh(c);
    return pair{pair{h, c}, h};
  };
  const Tensor zero = zeros_like(v.at("xs")[0]);
  return {scan(step, pair{zero, zero}, v.at("xs")).second};
}

Outputs scan_mamba(const Inputs& v) {
  const auto step = [&](Tensor h, const std::tuple<Tensor, Tensor, Tensor, Tensor>& xs) {
    const auto& [u, dt, b, c] = xs;
    h = exp(unsqueeze(dt, 1) * v.at("a")) * h + unsqueeze(dt * u, 1) * b;
    return pair{h, sum(h * c, -1)};
  };
  return {scan(step, zeros_like(v.at("a")), std::tuple{v.at("u"), v.at("dt"), v.at("b"), v.at("c")}).second};
}

Tensor encoder_layer(const Inputs& v, int layer, Tensor x) {
  constexpr int head = 64;
  const auto weight = [&](const std::string& name) { return v.at(name + "_w" + std::to_string(layer)); };
  const auto bias = [&](const std::string& name) { return v.at(name + "_b" + std::to_string(layer)); };
  const auto dense = [&](const std::string& name, const Tensor& y) {
    return matmul(y, weight(name)) + bias(name);
  };
  const auto norm = [&](const std::string& name, const Tensor& y) {
    return layer_norm(y, weight(name), bias(name));
  };

  const Shape heads{x.shape(0), x.shape(1), 3, x.shape(2) / head, head};
  const Tensor qkv = transpose(reshape(dense("qkv", norm("norm1", x)), heads), {2, 0, 3, 1, 4});
  const Tensor scores = matmul(qkv[0], matrix_transpose(qkv[1])) * std::pow(head, -0.5);
  const Tensor mixed = matmul(softmax(scores, -1), qkv[2]);
  x = x + dense("out", reshape(transpose(mixed, {0, 2, 1, 3}), x.shape()));
  return x + dense("down", gelu(dense("up", norm("norm2", x))));
}

Tensor encoder(const Inputs& v, Tensor x) {
  for (int layer = 0; v.contains("qkv_w" + std::to_string(layer)); ++layer) x = encoder_layer(v, layer, x);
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

constexpr Case table[] = {
    {"tiny_call", tiny_call},
    {"bias_gelu", bias_gelu},
    {"softmax", row_softmax},
    {"layer_norm", residual_layer_norm},
    {"joiner", joiner},
    {"scan_ema", scan_ema},
    {"scan_kalman", scan_kalman},
    {"scan_pendulums", scan_pendulums},
    {"scan_hmm", scan_hmm},
    {"scan_lstm", scan_lstm},
    {"scan_mamba", scan_mamba},
    {"vit", vit},
    {.name = "length_sweep", .function = length_sweep, .sweeps = true},
};

}  // namespace

std::span<const Case> cases() { return table; }

}  // namespace weft::bench
