// A Gaussian process for a series with a trend and a season, after Rasmussen and Williams, section 5.4.3. Its
// eight parameters are fitted by the gradient of the marginal likelihood, which goes through a Cholesky
// factorisation. It then forecasts the end of the series, which the fit has not seen.

#include <fmt/core.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <numbers>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "common/device_option.h"

namespace {

using namespace weft;

struct Series {
  Tensor times;  // In periods of the season.
  Tensor readings;
};

// The model takes their logarithms, so that no step can make one negative.
constexpr std::array parameter_names{"trend's size",   "trend's length", "season's size",   "season's memory",
                                     "season's width", "wiggles' size",  "wiggles' length", "noise"};

// The covariance of the readings at two lists of times, without their noise.
Tensor covariance(const Tensor& logarithms, const Tensor& rows, const Tensor& columns) {
  const Tensor p = exp(logarithms);
  const Tensor lag = unsqueeze(rows, 1) - columns;
  const auto fading = [&](const Tensor& length) { return square(lag / length) / -2; };
  const Tensor trend = square(p[0]) * exp(fading(p[1]));
  const Tensor season = square(p[2]) * exp(fading(p[3]) - 2 * square(sin(std::numbers::pi * lag) / p[4]));
  const Tensor wiggles = square(p[5]) * exp(-abs(lag) / p[6]);
  return trend + season + wiggles;
}

Tensor noise_variance(const Tensor& logarithms) { return exp(2 * logarithms[7]); }

Tensor factor_of(const Tensor& logarithms, const Tensor& times) {
  return cholesky(covariance(logarithms, times, times) + noise_variance(logarithms) * eye(times.shape(0)));
}

// Minus the logarithm of the marginal likelihood.
Tensor misfit(const Tensor& logarithms, const Series& seen) {
  const Tensor factor = factor_of(logarithms, seen.times);
  const Tensor whitened = solve_triangular(factor, seen.readings - mean(seen.readings), {.lower = true});
  return sum(square(whitened) / 2 + log(diagonal(factor)) + std::log(2 * std::numbers::pi) / 2);
}

// The mean and the standard deviation of the readings at `times`.
std::pair<Tensor, Tensor> forecast(const Tensor& logarithms, const Series& seen, const Tensor& times) {
  const Tensor factor = factor_of(logarithms, seen.times);
  const Tensor level = mean(seen.readings);
  const Tensor across = covariance(logarithms, seen.times, times);
  const Tensor prior = diagonal(covariance(logarithms, times, times)) + noise_variance(logarithms);
  const Tensor explained = sum(square(solve_triangular(factor, across, {.lower = true})), 0);
  return {level + matmul(cholesky_solve(factor, seen.readings - level), across), sqrt(prior - explained)};
}

Tensor first_guess(const Series& seen) {
  const Tensor spread = sqrt(mean(square(seen.readings - mean(seen.readings))));
  const Tensor span = seen.times[-1] - seen.times[0];
  const Tensor one = ones({}, f64);
  return log(stack({spread, span, spread / 5, span, one, spread / 20, one, spread / 50}));
}

// BFGS. A step is halved until it lowers the misfit, which one that leaves the covariance singular does not:
// its misfit is NaN.
Tensor fit(const Series& seen, int most_steps) {
  const auto evaluate = jit([](const Tensor& logarithms, const Series& series) {
    return value_and_grad(misfit)(logarithms, series);
  });
  Tensor logarithms = first_guess(seen);
  auto [value, slope] = evaluate(logarithms, seen);
  const Tensor unit = eye(logarithms.shape(0), f64);
  Tensor inverse_curvature = unit / 10;
  fmt::print("log-likelihood at the start: {:.4f}\n", -value.item<double>());
  for (int step = 0; step < most_steps && max(abs(slope)).item<double>() > 1e-2; ++step) {
    Tensor move = -matmul(inverse_curvature, slope);
    move = move / maximum(max(abs(move)), 1);
    auto next = evaluate(logarithms + move, seen);
    for (int halvings = 0; !(next.first < value).item<bool>(); ++halvings) {
      if (halvings == 20) return logarithms;
      move = move / 2;
      next = evaluate(logarithms + move, seen);
    }
    const Tensor change = next.second - slope;
    const Tensor curvature = matmul(change, move);
    const Tensor turn = unit - outer(move, change) / curvature;
    const Tensor updated = matmul(turn, inverse_curvature, transpose(turn)) + outer(move, move) / curvature;
    inverse_curvature = where(curvature > 0, updated, inverse_curvature);
    logarithms = logarithms + move;
    std::tie(value, slope) = next;
    eval(inverse_curvature, logarithms);
  }
  return logarithms;
}

struct Options {
  std::filesystem::path series = MAUNA_LOA_CO2;
  double period = 365.25 / 7;
  int every = 4;
  int held_out = 10;
  int steps = 200;
};

// Every so many of the readings in a .npy file, without the missing ones.
Series read_series(const Options& options) {
  const auto reject = [&](const std::string& reason) {
    return std::invalid_argument(options.series.string() + ": " + reason);
  };
  const Tensor array = load(options.series);
  if (array.rank() != 1) throw reject(fmt::format("a series has 1 axis, but this has {}", array.rank()));
  const std::vector<double> all = array.to_vector<double>();
  std::vector<double> times;
  std::vector<double> readings;
  for (std::size_t i = 0; i < all.size(); i += options.every) {
    if (std::isinf(all[i]))
      throw reject(fmt::format("reading {} is infinite; mark a missing one with NaN", i));
    if (std::isnan(all[i])) continue;
    times.push_back(static_cast<double>(i) / options.period);
    readings.push_back(all[i]);
  }
  if (readings.size() < 20)
    throw reject(fmt::format("a fit needs 20 readings, but this has {}", readings.size()));
  return {tensor(times), tensor(readings)};
}

void run(const Options& options) {
  const Series all = read_series(options);
  const std::int64_t count = all.times.shape(0).value();
  const std::int64_t cut = count * (100 - options.held_out) / 100;
  const Series seen{slice(all.times, 0, 0, cut), slice(all.readings, 0, 0, cut)};
  const Series unseen{slice(all.times, 0, cut), slice(all.readings, 0, cut)};
  eval(seen, unseen);
  fmt::print("readings: {} to fit, and {} to forecast\n", cut, count - cut);

  const Tensor logarithms = fit(seen, options.steps);
  const auto likelihood = -misfit(logarithms, seen).item<double>();
  if (!std::isfinite(likelihood))
    throw std::invalid_argument("the readings have no likelihood; do they vary?");
  fmt::print("log-likelihood at the end: {:.4f}\n", likelihood);
  const std::vector<double> parameters = exp(logarithms).to_vector<double>();
  for (std::size_t i = 0; i < parameters.size(); ++i)
    fmt::print("  {}: {:.3g}\n", parameter_names.at(i), parameters[i]);

  const auto [expected, deviation] = forecast(logarithms, seen, unseen.times);
  const Tensor miss = unseen.readings - expected;
  fmt::print("last forecast: {:.2f} +- {:.2f}, for a reading of {:.2f}\n", expected[-1].item<double>(),
             deviation[-1].item<double>(), unseen.readings[-1].item<double>());
  fmt::print("root mean square error: {:.3f}\n", sqrt(mean(square(miss))).item<double>());
  fmt::print("within the 95% band: {} of {}\n", sum(abs(miss) < 1.96 * deviation).item<int>(), count - cut);
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  CLI::App app{"Fits a Gaussian process to a series with a trend and a season, and forecasts its end."};
  app.option_defaults()->always_capture_default();
  common::add_device_option(app);
  auto* period = app.add_option("--period", options.period, "The length of a season, in readings");
  period->check(CLI::PositiveNumber);
  app.add_option("series", options.series, "A 1-D .npy file, with NaN for missing readings")->needs(period);
  app.add_option("--every", options.every, "Takes one reading of so many")->check(CLI::PositiveNumber);
  app.add_option("--held-out", options.held_out, "The percentage to forecast")->check(CLI::Range(1, 50));
  app.add_option("--steps", options.steps, "The most steps of the fit")->check(CLI::NonNegativeNumber);
  CLI11_PARSE(app, argc, argv);

  try {
    run(options);
  } catch (const std::exception& error) {
    fmt::print(stderr, "gaussian_process: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
