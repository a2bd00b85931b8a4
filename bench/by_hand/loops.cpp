#include "loops.h"

#include <Eigen/LU>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <type_traits>
#include <vector>

#include "lanes.h"

namespace weft::bench::by_hand {
namespace {

constexpr float log2_e = std::numbers::log2e_v<float>;

// `Count` registers of columns from `first` on. The last overlaps its neighbour rather than pass `end`.
template <class Register, int Count>
void ema_columns(std::int64_t steps, std::int64_t width, std::int64_t first, std::int64_t end,
                 const float* xs, const float* alpha, float* levels) {
  constexpr std::int64_t size = std::is_same_v<Register, float> ? 1 : lanes;
  std::array<std::int64_t, Count> column;
  Register rate[Count], kept[Count], level[Count] = {};
  for (int i = 0; i < Count; ++i) {
    column[i] = std::min(first + i * size, end - size);
    std::memcpy(&rate[i], alpha + column[i], sizeof(Register));
    kept[i] = 1 - rate[i];
  }
  for (std::int64_t t = 0; t < steps; ++t) {
    for (int i = 0; i < Count; ++i) {
      Register x;
      std::memcpy(&x, xs + t * width + column[i], sizeof x);
      // In this form a step waits for one multiply-add of the step before.
      level[i] = Eigen::internal::pmadd(kept[i], level[i], rate[i] * x);
      std::memcpy(levels + t * width + column[i], &level[i], sizeof x);
    }
  }
}

template <int Count>
[[gnu::flatten]] void swing(std::int64_t steps, std::int64_t count, const float* torque, float* angle,
                            float* speed) {
  constexpr float dt = 0.01f;
  Several<Count> a, s;
  for (int i = 0; i < Count; ++i) {
    a[i] = load(angle + i * lanes, count - i * lanes);
    s[i] = load(speed + i * lanes, count - i * lanes);
  }
  for (std::int64_t t = 0; t < steps; ++t) {
    const auto moved = [](Several<Count> from, float time, const Several<Count>& rate) {
      for (int i = 0; i < Count; ++i) from[i] += time * rate[i];
      return from;
    };
    const auto pull = [&](const Several<Count>& at, const Several<Count>& rate) {
      Several<Count> k = sin(at);
      for (int i = 0; i < Count; ++i) k[i] = torque[t] - 0.1f * rate[i] - k[i];
      return k;
    };
    const auto k1 = pull(a, s), s2 = moved(s, dt / 2, k1);
    const auto k2 = pull(moved(a, dt / 2, s), s2), s3 = moved(s, dt / 2, k2);
    const auto k3 = pull(moved(a, dt / 2, s2), s3), s4 = moved(s, dt, k3);
    const auto k4 = pull(moved(a, dt, s3), s4);
    for (int i = 0; i < Count; ++i) {
      a[i] += dt / 6 * (s[i] + s4[i] + 2 * (s2[i] + s3[i]));
      s[i] += dt / 6 * (k1[i] + k4[i] + 2 * (k2[i] + k3[i]));
    }
  }
  for (int i = 0; i < Count; ++i) {
    store(angle + i * lanes, a[i], count - i * lanes);
    store(speed + i * lanes, s[i], count - i * lanes);
  }
}

// The logsumexp over `i` of belief[i] + moves[i], plus what `next` holds, for `Count` registers of columns.
template <int Count>
void add_log_sums(std::int64_t states, const float* belief, const Floats* moves, std::int64_t stride,
                  Floats* next) {
  Floats top[Count], total[Count] = {};
  for (int j = 0; j < Count; ++j) top[j] = belief[0] + moves[j];
  for (std::int64_t i = 1; i < states; ++i) {
    for (int j = 0; j < Count; ++j) top[j] = larger(top[j], belief[i] + moves[i * stride + j]);
  }
  const auto add_rows = [&](std::int64_t first, auto rows) {
    Several<Count * rows> terms;
    for (int k = 0; k < Count * rows; ++k) {
      const std::int64_t i = first + k / Count, j = k % Count;
      terms[k] = (belief[i] + moves[i * stride + j] - top[j]) * log2_e;
    }
    terms = exp2(terms);
    for (int k = 0; k < Count * rows; ++k) total[k % Count] += terms[k];
  };
  constexpr int together = blocks_for(4, Count);
  std::int64_t i = 0;
  for (; i + together <= states; i += together) add_rows(i, std::integral_constant<int, together>{});
  for (; i < states; ++i) add_rows(i, std::integral_constant<int, 1>{});
  for (int j = 0; j < Count; ++j) next[j] += top[j] + from_array(to_array(total[j]).log());
}

// `Count` registers of channels from `first` on. Their state stays in the first-level cache.
template <int Count>
void mamba_channels(const MambaInputs& in, std::int64_t first, float* ys) {
  constexpr std::int64_t prefetch_steps = 4;
  const std::int64_t count = std::min(Count * lanes, in.width - first), states = in.states;
  std::vector<Floats> rates(states * Count), hs(states * Count);
  for (std::int64_t channel = 0; channel < count; ++channel) {
    for (std::int64_t s = 0; s < states; ++s) {
      rates[s * Count + channel / lanes][channel % lanes] = in.a[(first + channel) * states + s] * log2_e;
    }
  }
  for (std::int64_t t = 0; t < in.steps; ++t) {
    const std::int64_t row = t * in.width + first;
    const std::int64_t ahead = std::min(t + prefetch_steps, in.steps - 1) * in.width + first;
    Floats dt[Count], drive[Count], y[Count] = {};
    for (int i = 0; i < Count; ++i) {
      for (const float* array : std::array<const float*, 3>{in.dt, in.u, ys}) {
        __builtin_prefetch(array + ahead + i * lanes);
      }
      dt[i] = load(in.dt + row + i * lanes, count - i * lanes);
      drive[i] = dt[i] * load(in.u + row + i * lanes, count - i * lanes);
    }
    for (std::int64_t s = 0; s < states; ++s) {
      const float b = in.b[t * states + s], c = in.c[t * states + s];
      Several<Count> decay;
      for (int i = 0; i < Count; ++i) decay[i] = dt[i] * rates[s * Count + i];
      decay = exp2(decay);
      for (int i = 0; i < Count; ++i) {
        Floats& h = hs[s * Count + i];
        h = decay[i] * h + drive[i] * b;
        y[i] += h * c;
      }
    }
    for (int i = 0; i < Count; ++i) store(ys + row + i * lanes, y[i], count - i * lanes);
  }
}

}  // namespace

void ema(std::int64_t steps, std::int64_t width, const float* xs, const float* alpha, float* levels) {
  if (width < lanes) {
    with_constant<lanes - 1>(
        width, [&](auto count) { ema_columns<float, count>(steps, width, 0, width, xs, alpha, levels); });
    return;
  }
  // The blocks share out the whole registers, and the last takes the rest too, so none overlaps another.
  constexpr int most = 8;
  const std::int64_t whole = width / lanes, blocks = blocks_for(whole, most - 1);
#pragma omp parallel for schedule(static) if (blocks > 1)
  for (std::int64_t block = 0; block < blocks; ++block) {
    const std::int64_t first = block * whole / blocks * lanes;
    const std::int64_t end = block + 1 == blocks ? width : (block + 1) * whole / blocks * lanes;
    with_constant<most>(blocks_for(end - first), [&](auto count) {
      ema_columns<Floats, count>(steps, width, first, end, xs, alpha, levels);
    });
  }
}

[[gnu::flatten]] void kalman(std::int64_t steps, const KalmanModel& model, const float* zs, float* states,
                             float* log_densities) {
  using Eigen::Matrix2f, Eigen::Matrix4f, Eigen::Vector2f, Eigen::Vector4f;
  using Matrix42f = Eigen::Matrix<float, 4, 2>;
  // Eigen is column-major, so it reads each matrix as its transpose.
  const Matrix4f ft(model.f), f = ft.transpose(), q = Matrix4f(model.q).transpose();
  const Matrix42f ht(model.h);
  const Matrix2f r = Matrix2f(model.r).transpose();
  Vector4f x = Vector4f::Zero();
  Matrix4f p = Matrix4f::Identity();
  for (std::int64_t t = 0; t < steps; ++t) {
    x = f * x;
    p = Matrix4f(f * p) * ft + q;
    const Vector2f miss = Vector2f(zs + 2 * t) - ht.transpose() * x;
    // p is symmetric, so this serves as the transpose of h p too.
    const Matrix42f pht = p * ht;
    const Matrix2f s = ht.transpose() * pht + r, inverse = s.inverse();
    const Matrix42f gain = pht * inverse;
    x += gain * miss;
    p.noalias() -= gain * pht.transpose();
    Vector4f::Map(states + 4 * t) = x;
    log_densities[t] = -0.5f * (miss.dot(inverse * miss) + std::log(s.determinant()));
  }
}

void pendulums(std::int64_t steps, std::int64_t count, const float* torque, float* angle, float* speed) {
  constexpr int most = 4;
#pragma omp parallel for schedule(static)
  for (std::int64_t first = 0; first < count; first += most * lanes) {
    with_constant<most>(blocks_for(count - first), [&](auto registers) {
      swing<registers>(steps, count - first, torque, angle + first, speed + first);
    });
  }
}

void hmm(std::int64_t steps, std::int64_t states, const float* log_emit, const float* log_move,
         float* beliefs) {
  constexpr int most = 4;
  constexpr float never = -std::numeric_limits<float>::infinity();
  const std::int64_t registers = blocks_for(states);
  std::vector<Floats> moves(states * registers), next(registers);
  for (std::int64_t i = 0; i < states; ++i) {
    for (std::int64_t j = 0; j < registers; ++j) {
      moves[i * registers + j] = load(log_move + i * states + j * lanes, states - j * lanes);
    }
  }
  const std::vector<float> start(states);
  for (std::int64_t t = 0; t < steps; ++t) {
    const float* belief = t == 0 ? start.data() : beliefs + (t - 1) * states;
    for (std::int64_t j = 0; j < registers; ++j) {
      next[j] = load(log_emit + t * states + j * lanes, states - j * lanes, never);
    }
    for (std::int64_t j = 0; j < registers; j += most) {
      with_constant<most>(registers - j, [&](auto count) {
        add_log_sums<count>(states, belief, &moves[j], registers, &next[j]);
      });
    }
    Floats tops = next[0];
    for (std::int64_t j = 1; j < registers; ++j) tops = larger(tops, next[j]);
    const float top = to_array(tops).maxCoeff();
    for (std::int64_t j = 0; j < registers; ++j) {
      store(beliefs + t * states + j * lanes, next[j] - top, states - j * lanes);
    }
  }
}

void mamba(const MambaInputs& in, float* ys) {
  constexpr int most = 4;
#pragma omp parallel for schedule(static)
  for (std::int64_t first = 0; first < in.width; first += most * lanes) {
    with_constant<most>(blocks_for(in.width - first),
                        [&](auto count) { mamba_channels<count>(in, first, ys); });
  }
}

}  // namespace weft::bench::by_hand
