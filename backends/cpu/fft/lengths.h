#pragma once

#include <cstdint>
#include <vector>

// How a length is taken apart. Costs are roughly in instructions.
namespace weft::cpu::fft {

/// The longest transform that runs in lanes, unless it is a side of one that is longer than its square.
inline constexpr std::int64_t longest_in_lanes = 1 << 16;

/// The radices of the stages for `length`, first to last. The last may be a factor that has no butterfly.
std::vector<int> radices_of(std::int64_t length);

/// The length of a circular convolution that gives a transform of `length`. It is below 2.5 times that, and
/// has only small factors.
std::int64_t padded_length(std::int64_t length);

/// The cheapest way to transform a signal in each lane.
struct LaneRecipe {
  double cost;
  bool convolves;  ///< By Bluestein's algorithm. Otherwise it has a stage for each radix.
};
/// That for `length`.
LaneRecipe lane_recipe(std::int64_t length);

/// The cheapest way to transform one signal with all lanes: as a matrix, first down its columns and then
/// along its rows.
struct MatrixRecipe {
  double cost;
  std::int64_t rows;
  std::int64_t columns;  ///< If the matrix is larger than the signal, it serves a convolution.
};
/// That for `length`.
MatrixRecipe matrix_recipe(std::int64_t length, int lanes);

}  // namespace weft::cpu::fft
