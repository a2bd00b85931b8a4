#include "smoother.h"

#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace co2 {
namespace {

using namespace weft;
using std::numbers::pi;

// The next state is `transition` times this one, plus a draw with the covariance `drift`. The level and the
// season are the state's products with the vectors of those names.
struct System {
  Tensor transition, drift, level, season;
};

System system_of(const Model& model) {
  const int n = model.states();
  std::vector<double> transition(static_cast<std::size_t>(n) * n), level(n), season(n);
  std::vector<double> drift(n, model.season_drift);
  const auto at = [&](int row, int column) -> double& { return transition[row * n + column]; };

  at(0, 0) = at(0, 1) = at(1, 1) = level[0] = 1;
  drift[0] = model.level_drift;
  drift[1] = model.slope_drift;
  for (int harmonic = 1; harmonic <= model.harmonics; ++harmonic) {
    const int i = 2 * harmonic;
    const double angle = 2 * pi * harmonic / model.period;
    at(i, i) = at(i + 1, i + 1) = std::cos(angle);
    at(i, i + 1) = std::sin(angle);
    at(i + 1, i) = -std::sin(angle);
    season[i] = 1;
  }
  return {tensor(transition, {n, n}), diag(tensor(drift)), tensor(level), tensor(season)};
}

// What is known of the state: a Gaussian.
struct Belief {
  Tensor mean, covariance;
};

// The covariance of `map` times a vector that has `covariance`. Each covariance below is a sum of these,
// since the shorter forms subtract numbers as large as the prior, and can leave a variance negative.
Tensor mapped(const Tensor& map, const Tensor& covariance) { return matmul(map, covariance, transpose(map)); }

}  // namespace

Smoothed smooth(const Model& model, const Tensor& readings) {
  const System system = system_of(model);
  const Tensor design = system.level + system.season;
  const Tensor identity = eye(model.states(), f64);

  const auto predict = [&](const Belief& now) {
    return Belief{matmul(system.transition, now.mean),
                  mapped(system.transition, now.covariance) + system.drift};
  };

  const auto forward = [&](const Belief& predicted, const Tensor& reading) {
    const Tensor missing = isnan(reading);
    const Tensor surprise = where(missing, 0, reading - matmul(design, predicted.mean));
    const Tensor spread = matmul(design, predicted.covariance, design) + model.noise;
    const Tensor gain = where(missing, 0, matmul(predicted.covariance, design) / spread);
    const Belief filtered{
        predicted.mean + gain * surprise,
        mapped(identity - outer(gain, design), predicted.covariance) + model.noise * outer(gain, gain)};
    const Tensor log_density = -0.5 * (log(2 * pi * spread) + square(surprise) / spread);
    return std::pair{predict(filtered), std::pair{filtered, where(missing, 0, log_density)}};
  };

  const auto backward = [&](const Belief& next, const Belief& filtered) {
    const Belief predicted = predict(filtered);
    const Tensor gain =
        transpose(solve(predicted.covariance, matmul(system.transition, filtered.covariance)));
    const Belief smoothed{filtered.mean + matmul(gain, next.mean - predicted.mean),
                          mapped(identity - matmul(gain, system.transition), filtered.covariance) +
                              mapped(gain, system.drift + next.covariance)};
    const auto along = [&](const Tensor& part) {
      return Component{matmul(part, smoothed.mean), matmul(part, smoothed.covariance, part)};
    };
    return std::pair{smoothed, std::pair{along(system.level), along(system.season)}};
  };

  const Belief prior{zeros({model.states()}, f64), model.prior * identity};
  const auto [forecast, history] = scan(forward, prior, readings);
  const auto& [filtered, log_densities] = history;
  // No reading follows the last step, so the forecast beyond it is smoothed already.
  const auto [level, season] = scan(backward, forecast, filtered, {.reverse = true}).second;
  return {sum(slice(log_densities, 0, model.states())), level, season};
}

}  // namespace co2
