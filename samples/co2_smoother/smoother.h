#pragma once

#include <weft/weft.h>

namespace co2 {

/// A reading is a level, plus a season, plus noise. The level has a slope, the season is a sum of sine waves,
/// and all three drift at random. The defaults are fitted to the weekly CO2 at Mauna Loa.
struct Model {
  double period = 365.25 / 7;     ///< The length of a season in steps, which need not be whole.
  int harmonics = 2;              ///< The sine waves, of period, period / 2 and so on.
  double noise = 0.0853;          ///< The variance of a reading.
  double level_drift = 0.0197;    ///< The variance of a step of the level.
  double slope_drift = 3.7e-8;    ///< The same for the slope.
  double season_drift = 1.36e-5;  ///< The same for each coordinate of each wave.
  double prior = 1e6;             ///< The variance of each state at the start, about a mean of 0.

  /// The level, the slope, and two coordinates for each wave.
  [[nodiscard]] int states() const { return 2 + 2 * harmonics; }
};

/// One part of the readings at each step, given all of them.
struct Component {
  weft::Tensor mean, variance;  ///< f64[steps]
};

/// What the smoother finds.
struct Smoothed {
  weft::Tensor log_likelihood;  ///< Without the first steps, one for each state, which the prior dominates.
  Component level, season;      ///< Also where a reading is missing.
};

/// A Kalman filter forwards, and then a Rauch-Tung-Striebel smoother backwards. `readings` is f64[steps],
/// with NaN for a missing one.
Smoothed smooth(const Model& model, const weft::Tensor& readings);

}  // namespace co2
