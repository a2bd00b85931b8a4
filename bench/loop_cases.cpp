// The loops as a user would write them. Each follows its namesake in on_jax.py.

#include "loop_cases.h"

#include <array>
#include <tuple>
#include <utility>

namespace weft::bench {
namespace {

using std::pair;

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
  const auto [states, log_densities] =
      scan(step, pair{zeros({4}, f.dtype()), eye(4, f.dtype())}, v.at("zs")).second;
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

Outputs scan_biquads(const Inputs& v) {
  using Delays = std::vector<pair<Tensor, Tensor>>;
  const auto step = [&](Delays delays, Tensor x) {
    for (std::size_t section = 0; section < delays.size(); ++section) {
      const auto [b0, b1, b2, a1, a2] = split<5>(v.at("taps")[section]);
      auto& [z1, z2] = delays[section];
      const Tensor y = b0 * x + z1;
      z1 = b1 * x - a1 * y + z2;
      z2 = b2 * x - a2 * y;
      x = y;
    }
    return pair{delays, x};
  };
  const Tensor zero = zeros_like(v.at("xs")[0]);
  return {scan(step, Delays(v.at("taps").shape(0).value(), {zero, zero}), v.at("xs")).second};
}

Outputs scan_returns(const Inputs& v) {
  const auto step = [](const Tensor& later, const pair<Tensor, Tensor>& xs) {
    const auto& [reward, done] = xs;
    const Tensor total = reward + 0.99 * where(done, 0, later);
    return pair{total, total};
  };
  return {scan(step, v.at("last_value"), pair{v.at("reward"), v.at("done")}, {.reverse = true}).second};
}

Outputs scan_lorenz(const Inputs& v) {
  using Point = std::array<Tensor, 3>;
  constexpr double dt = 0.01;
  const Tensor &start = v.at("start"), &constants = v.at("sigma_rho_beta");
  const Tensor sigma = constants[0], rho = constants[1], beta = constants[2];
  const auto step = [&](Point p, const Tensor& push) {
    const auto slope = [&](const Point& at) {
      const auto& [x, y, z] = at;
      return Point{sigma * (y - x) + push, x * (rho - z) - y, x * y - beta * z};
    };
    const auto moved = [&](double time, const Point& k) {
      return Point{p[0] + time * k[0], p[1] + time * k[1], p[2] + time * k[2]};
    };
    const Point k1 = slope(p);
    const Point k2 = slope(moved(dt / 2, k1));
    const Point k3 = slope(moved(dt / 2, k2));
    const Point k4 = slope(moved(dt, k3));
    for (int i = 0; i < 3; ++i) p[i] += dt / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]);
    return pair{p, p};
  };
  const auto [xs, ys, zs] = scan(step, Point{start[0], start[1], start[2]}, v.at("push")).second;
  return {xs, ys, zs};
}

Outputs scan_viterbi(const Inputs& v) {
  const auto forward = [&](Tensor score, const Tensor& log_emit) {
    const Tensor through = unsqueeze(score, 1) + v.at("log_move");
    score = max(through, 0) + log_emit;
    return pair{score - max(score), argmax(through, 0)};
  };
  const auto backward = [](const Tensor& state, const Tensor& came_from) {
    return pair{came_from[state], state};
  };
  const auto [score, pointers] = scan(forward, zeros_like(v.at("log_emit")[0]), v.at("log_emit"));
  return {scan(backward, argmax(score), pointers, {.reverse = true}).second};
}

Outputs scan_kalman6(const Inputs& v) {
  const Tensor &f = v.at("f"), &q = v.at("q");
  const auto step = [&](const pair<Tensor, Tensor>& carry, const Tensor& z) {
    auto [x, p] = carry;
    x = matmul(f, x);
    p = matmul(matmul(f, p), transpose(f)) + q;
    // A missing reading becomes a sensor that sees nothing and reads 0.
    const Tensor missing = isnan(z);
    const Tensor h = where(unsqueeze(missing, 1), 0, v.at("h"));
    const Tensor hp = matmul(h, p);
    const Tensor root = cholesky(matmul(hp, transpose(h)) + eye(3, f64) * where(missing, 1, v.at("r")));
    const Tensor w = solve_triangular(root, hp, {.lower = true});
    const Tensor miss = solve_triangular(root, where(missing, 0, z - matmul(h, x)), {.lower = true});
    x = x + matmul(transpose(w), miss);
    p = p - matmul(transpose(w), w);
    return pair{pair{x, p}, pair{x, -0.5 * matmul(miss, miss) - log(prod(diagonal(root)))}};
  };
  const auto [states, log_densities] = scan(step, pair{zeros({6}, f64), eye(6, f64)}, v.at("zs")).second;
  return {states, log_densities};
}

Outputs scan_states(const Inputs& v) {
  const auto step = [&](Tensor x, const Tensor& u) {
    x = tanh(matmul(v.at("a"), x) + u);
    return pair{x, x};
  };
  return {scan(step, zeros_like(v.at("u")[0]), v.at("u")).second};
}

// The gradient of `loss` by the arrays that have these names.
Outputs gradient(Tensor (*loss)(const Inputs&), const Inputs& v, const std::vector<std::string>& names) {
  Outputs weights;
  for (const std::string& name : names) weights.push_back(v.at(name));
  return grad([&](const Outputs& varied) {
    Inputs all = v;
    for (std::size_t i = 0; i < names.size(); ++i) all.at(names[i]) = varied[i];
    return loss(all);
  })(weights);
}

Outputs grad_kalman(const Inputs& v) {
  return gradient([](const Inputs& w) { return mean(scan_kalman(w)[1]); }, v, {"f", "q", "r"});
}

Outputs grad_lstm(const Inputs& v) {
  return gradient([](const Inputs& w) { return mean(square(scan_lstm(w)[0])); }, v, {"wx", "wh", "bias"});
}

Outputs vmap_kalman(const Inputs& v) {
  const auto filter = [&](const Tensor& zs, const Tensor& q, const Tensor& r) {
    return scan_kalman({{"zs", zs}, {"f", v.at("f")}, {"h", v.at("h")}, {"q", q}, {"r", r}});
  };
  return vmap(filter)(v.at("zs"), v.at("q"), v.at("r"));
}

}  // namespace

std::vector<Case> loop_cases() {
  return {
      {"scan_ema", jit(scan_ema)},
      {"scan_kalman", jit(scan_kalman)},
      {"scan_pendulums", jit(scan_pendulums)},
      {"scan_hmm", jit(scan_hmm)},
      {"scan_lstm", jit(scan_lstm)},
      {"scan_mamba", jit(scan_mamba)},
      {"scan_biquads", jit(scan_biquads)},
      {"scan_returns", jit(scan_returns)},
      {"scan_lorenz", jit(scan_lorenz)},
      {"scan_viterbi", jit(scan_viterbi)},
      {"scan_kalman6", jit(scan_kalman6)},
      {"scan_states", jit(scan_states)},
      {"grad_kalman", jit(grad_kalman)},
      {"grad_lstm", jit(grad_lstm)},
      {"vmap_kalman", jit(vmap_kalman)},
  };
}

}  // namespace weft::bench
