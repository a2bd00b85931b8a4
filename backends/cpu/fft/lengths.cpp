#include "backends/cpu/fft/lengths.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "backends/cpu/fft/kernels.h"

namespace weft::cpu::fft {
namespace {

constexpr double impossible = std::numeric_limits<double>::infinity();
// For each point: to load it, multiply it and store it, and to move it in or out of the lanes.
constexpr double product_cost = 10;
constexpr double transfer_cost = 12;

double stages_cost(std::int64_t length) {
  double each = 0;
  for (const int radix : radices_of(length)) {
    if (radix > largest_radix) return impossible;
    each += product_cost + (radix % 2 == 0 ? radix : radix <= 7 ? 2 * radix : 3 * radix);
  }
  return each * static_cast<double>(length);
}

// Lanes that lack a signal cost as much as the others, and more to fill.
double sweep_cost(std::int64_t length, std::int64_t signals, int lanes) {
  const auto points = static_cast<double>(length);
  const std::int64_t groups = (signals + lanes - 1) / lanes;
  return static_cast<double>(groups) * (lane_recipe(length).cost + 2 * transfer_cost * points) +
         static_cast<double>(signals % lanes) * 4 * points;
}

MatrixRecipe exact_matrix(std::int64_t length, int lanes) {
  MatrixRecipe best{impossible, 1, length};
  // From the squarest on, whose work arrays are the smallest. Another must be clearly better.
  std::int64_t rows = 1;
  while ((rows + 1) * (rows + 1) <= length) ++rows;
  for (const std::int64_t longest = std::max(longest_in_lanes, 8 * rows);
       rows > 0 && length / rows <= longest; --rows) {
    if (length % rows != 0) continue;
    const double cost = sweep_cost(rows, length / rows, lanes) + sweep_cost(length / rows, rows, lanes);
    if (cost < 0.9 * best.cost) best = {cost, rows, length / rows};
  }
  return best;
}

}  // namespace

std::vector<int> radices_of(std::int64_t length) {
  std::vector<int> radices;
  int twos = std::countr_zero(static_cast<std::uint64_t>(length));
  length >>= twos;
  while (twos > 0) {
    const int taken = twos == 4 ? 2 : std::min(twos, 3);
    radices.push_back(1 << taken);
    twos -= taken;
  }
  for (int prime = 3; prime <= largest_radix && length > 1; prime += 2) {
    for (; length % prime == 0; length /= prime) radices.push_back(prime);
  }
  if (length > 1) radices.push_back(static_cast<int>(length));
  return radices;
}

std::int64_t padded_length(std::int64_t length) {
  // The filter is symmetric, so its two ends may share a place.
  const std::int64_t least = std::max<std::int64_t>(2 * length - 2, 1);
  std::int64_t best = std::numeric_limits<std::int64_t>::max();
  for (std::int64_t candidate : {1, 3, 5, 9, 15}) {
    while (candidate < least) candidate *= 2;
    best = std::min(best, candidate);
  }
  return best;
}

LaneRecipe lane_recipe(std::int64_t length) {
  const double direct = stages_cost(length);
  const std::int64_t padded = padded_length(length);
  const double convolved = 2 * (stages_cost(padded) + product_cost * static_cast<double>(padded + length));
  return {std::min(direct, convolved), convolved < direct};
}

MatrixRecipe matrix_recipe(std::int64_t length, int lanes) {
  const MatrixRecipe direct = exact_matrix(length, lanes);
  const std::int64_t padded = padded_length(length);
  MatrixRecipe convolved = exact_matrix(padded, lanes);
  convolved.cost = 2 * (convolved.cost + 2 * product_cost * static_cast<double>(padded) / lanes);
  return convolved.cost < direct.cost ? convolved : direct;
}

}  // namespace weft::cpu::fft
