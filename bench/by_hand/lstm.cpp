// The units are in groups of a register. A group's weights are two panels, for the gates i, f and g, o,
// and each panel is [width][2] registers.

#include "lstm.h"

#include <numbers>

namespace weft::bench::by_hand {
namespace {

constexpr int gate_count = 4, panel_gates = 2, tile_rows = 6;
// The input projection is lifted for about this many rows at a time, so that its result stays in cache.
constexpr std::int64_t lifted_rows = 48;

std::vector<Floats> pack_gates(const float* matrix, std::int64_t rows, std::int64_t width) {
  std::vector<Floats> packed;
  for (std::int64_t unit = 0; unit < width; unit += lanes) {
    for (int first = 0; first < gate_count; first += panel_gates) {
      for (std::int64_t row = 0; row < rows; ++row) {
        for (int gate = first; gate < first + panel_gates; ++gate) {
          packed.push_back(load(matrix + (row * gate_count + gate) * width + unit, width - unit));
        }
      }
    }
  }
  return packed;
}

template <int Rows>
void add_tile(const float* x, std::int64_t width, const Floats* panel, Floats* gates) {
  Floats sums[Rows][panel_gates];
  for (int row = 0; row < Rows; ++row) {
    for (int j = 0; j < panel_gates; ++j) sums[row][j] = gates[row * gate_count + j];
  }
#pragma GCC unroll 4
  for (std::int64_t k = 0; k < width; ++k) {
    for (int row = 0; row < Rows; ++row) {
      for (int j = 0; j < panel_gates; ++j) sums[row][j] += x[row * width + k] * panel[k * panel_gates + j];
    }
  }
  for (int row = 0; row < Rows; ++row) {
    for (int j = 0; j < panel_gates; ++j) gates[row * gate_count + j] = sums[row][j];
  }
}

// Adds `x` times one group's weights to `gates`, which is [rows][4]. The tiles are of even height.
void add_product(const float* x, std::int64_t rows, std::int64_t width, const Floats* weights,
                 Floats* gates) {
  const std::int64_t height = blocks_for(rows, blocks_for(rows, tile_rows));
  for (int gate = 0; gate < gate_count; gate += panel_gates) {
    for (std::int64_t row = 0; row < rows; row += height) {
      with_constant<tile_rows>(std::min(height, rows - row), [&](auto count) {
        add_tile<count>(x + row * width, width, weights + gate * width, gates + row * gate_count + gate);
      });
    }
  }
}

Floats logistic(Floats x) {
  return 1 / (1 + exp2<1>({larger(x, splat(-87)) * -std::numbers::log2e_v<float>})[0]);
}

Floats tanh(Floats x) { return from_array(to_array(x).tanh()); }

}  // namespace

Lstm::Lstm(std::int64_t width, const float* wx, const float* wh, const float* bias)
    : width_(width),
      wx_(pack_gates(wx, width, width)),
      wh_(pack_gates(wh, width, width)),
      bias_(pack_gates(bias, 1, width)) {}

void Lstm::run(std::int64_t steps, std::int64_t batch, const float* xs, float* hs) const {
  const std::int64_t width = width_, groups = blocks_for(width), group_size = gate_count * width;
  const std::int64_t lifted_steps = blocks_for(lifted_rows, batch);
  const std::int64_t group_gates = lifted_steps * batch * gate_count;
  std::vector<Floats> all_gates(groups * group_gates), cells(groups * batch);

  // A static schedule gives a group to the same thread in both loops, so the first needs no barrier.
#pragma omp parallel
  for (std::int64_t t = 0; t < steps; ++t) {
    if (t % lifted_steps == 0) {
      const std::int64_t rows = std::min(lifted_steps, steps - t) * batch;
#pragma omp for schedule(static) nowait
      for (std::int64_t group = 0; group < groups; ++group) {
        Floats* gates = &all_gates[group * group_gates];
        for (std::int64_t row = 0; row < rows; ++row) {
          std::copy_n(&bias_[group * gate_count], gate_count, gates + row * gate_count);
        }
        add_product(xs + t * batch * width, rows, width, &wx_[group * group_size], gates);
      }
    }
#pragma omp for schedule(static)
    for (std::int64_t group = 0; group < groups; ++group) {
      Floats* gates = &all_gates[group * group_gates + t % lifted_steps * batch * gate_count];
      float* h = hs + t * batch * width;
      if (t > 0) add_product(h - batch * width, batch, width, &wh_[group * group_size], gates);
      Floats* c = &cells[group * batch];
      for (std::int64_t row = 0; row < batch; ++row) {
        const Floats* gate = gates + row * gate_count;
        c[row] = logistic(gate[1]) * c[row] + logistic(gate[0]) * tanh(gate[2]);
      }
      for (std::int64_t row = 0; row < batch; ++row) {
        store(h + row * width + group * lanes, logistic(gates[row * gate_count + 3]) * tanh(c[row]),
              width - group * lanes);
      }
    }
  }
}

}  // namespace weft::bench::by_hand
