#pragma once

#include <cstdint>

// The loops of on_jax.py as an expert writes them. Arrays are row-major, and bear the names of cases.py.
namespace weft::bench::by_hand {

/// `levels` is [steps, width].
void ema(std::int64_t steps, std::int64_t width, const float* xs, const float* alpha, float* levels);

/// The matrices of a filter with 4 states and 2 readings.
struct KalmanModel {
  const float *f, *h, *q, *r;
};
/// `states` is [steps, 4], and `log_densities` is [steps].
void kalman(std::int64_t steps, const KalmanModel& model, const float* zs, float* states,
            float* log_densities);

/// Advances `angle` and `speed` in place.
void pendulums(std::int64_t steps, std::int64_t count, const float* torque, float* angle, float* speed);

/// `beliefs` is [steps, states].
void hmm(std::int64_t steps, std::int64_t states, const float* log_emit, const float* log_move,
         float* beliefs);

/// A selective state-space layer's inputs.
struct MambaInputs {
  std::int64_t steps, width, states;
  const float *u, *dt, *a, *b, *c;
};
/// `ys` is [steps, width].
void mamba(const MambaInputs& in, float* ys);

}  // namespace weft::bench::by_hand
