// A Kalman filter, written with scan. The length of the series is a symbol, so one compile serves all. Its
// two variances are then fitted by differentiating through the filter.

#include <fmt/core.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <numbers>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "common/device_option.h"

using namespace weft;

namespace {

// The Nile's yearly flow at Aswan, 1871 to 1970, in 10^8 cubic metres. It is in the public domain:
// Cobb, Biometrika 65 (1978), by way of statsmodels' data sets.
constexpr double nile_flow[] = {
    1120, 1160, 963,  1210, 1160, 1160, 813,  1230, 1370, 1140, 995,  935,  1110, 994, 1020, 960,  1180,
    799,  958,  1140, 1100, 1210, 1150, 1250, 1260, 1220, 1030, 1100, 774,  840,  874, 694,  940,  833,
    701,  916,  692,  1020, 1050, 969,  831,  726,  456,  824,  702,  1120, 1100, 832, 764,  821,  768,
    845,  864,  862,  698,  845,  744,  796,  1040, 759,  781,  865,  845,  944,  984, 897,  822,  1010,
    771,  676,  649,  846,  812,  742,  801,  1040, 860,  874,  848,  890,  744,  749, 838,  1050, 918,
    986,  797,  923,  975,  815,  1020, 906,  901,  1170, 912,  746,  919,  718,  714, 740};

// A level that drifts at random and is read through noise.
struct Model {
  Tensor noise_variance, drift_variance;
};

// For the Nile, from Durbin and Koopman, Time Series Analysis by State Space Methods.
constexpr double published_noise = 15099;
constexpr double published_drift = 1469.1;

// What is known of the level.
struct Belief {
  Tensor level, variance;
};

struct Estimate {
  Tensor log_likelihood, last_level;
};

// Starts from the first reading and filters the rest. A NaN is a missing reading.
Estimate filter(const Model& model, const Tensor& readings) {
  const auto step = [&](const Belief& belief, const Tensor& reading) {
    const Tensor missing = isnan(reading);
    const Tensor predicted = belief.variance + model.drift_variance;
    const Tensor surprise = where(missing, 0, reading - belief.level);
    const Tensor spread = predicted + model.noise_variance;
    const Tensor gain = where(missing, 0, predicted / spread);
    const Tensor log_density = -0.5 * (log(2 * std::numbers::pi * spread) + square(surprise) / spread);
    return std::pair{Belief{belief.level + gain * surprise, (1 - gain) * predicted},
                     where(missing, 0, log_density)};
  };
  const Belief first{readings[0], model.noise_variance};
  const auto [last, log_densities] = scan(step, first, slice(readings, 0, 1));
  return {sum(log_densities), last.level};
}

// The fit goes by the logarithms of the variances, which may take any value.
Tensor misfit(const Tensor& logarithms, const Tensor& readings) {
  return -filter({exp(logarithms[0]), exp(logarithms[1])}, readings).log_likelihood;
}

struct Proposal {
  Tensor logarithms, improvement;
};

// A step of Newton's method, which `damping` bends towards the gradient.
Proposal propose(const Tensor& logarithms, const Tensor& readings, Scalar damping) {
  const auto gradient = [&](const Tensor& at) { return grad(misfit)(at, readings); };
  const Tensor unit = eye(2, f64);
  const auto [slope, first_row] = jvp(gradient, logarithms, unit[0]);
  const Tensor hessian = stack({first_row, jvp(gradient, logarithms, unit[1]).second});
  const Tensor next = logarithms - clip(solve(hessian + damping * unit, slope), -2, 2);
  return {next, misfit(logarithms, readings) - misfit(next, readings)};
}

// Maximises the likelihood, from the mean square of the readings about the first.
void fit(const Tensor& readings) {
  const auto step = jit(propose);
  const Tensor scale = mean(square(nan_to_num(readings - readings[0])));
  Tensor logarithms = log(where(scale > 0, scale, 1)) * ones({2}, f64);
  eval(logarithms);
  double likelihood = -misfit(logarithms, readings).item<double>();
  std::vector<double> variances;
  const auto show = [&](int number) {
    variances = logarithms.to_vector<double>();
    for (double& variance : variances) variance = std::exp(variance);
    fmt::print("{:>9} {:>16.4f} {:>12.6g} {:>12.6g}\n", number, likelihood, variances[0], variances[1]);
  };

  fmt::print("\nThe variances, fitted by differentiating through the filter:\n\n");
  fmt::print("{:>9} {:>16} {:>12} {:>12}\n", "step", "log-likelihood", "noise", "drift");
  show(0);
  double damping = 1;
  bool settled = false;
  for (int number = 1; number <= 50 && !settled; ++number) {
    const Proposal proposal = step(logarithms, readings, damping);
    const auto improvement = proposal.improvement.item<double>();
    settled = std::abs(improvement) < 1e-9;
    damping = improvement > 0 ? damping / 10 : std::max(damping * 10, 1.0);
    if (!(improvement > 0)) continue;
    logarithms = proposal.logarithms;
    likelihood += improvement;
    show(number);
  }
  fmt::print("\nfitted noise: {:.6g}\nfitted drift: {:.6g}\n", variances[0], variances[1]);
  if (!settled) fmt::print("The fit has not settled, so this series may have no best variances.\n");
}

// The series in a .npy file, from its first reading on.
std::vector<double> read_series(const std::filesystem::path& path) {
  const auto reject = [&](const std::string& reason) {
    return std::invalid_argument(path.string() + ": " + reason);
  };
  const auto present = [](double reading) { return !std::isnan(reading); };

  const Tensor array = load(path);
  if (array.rank() != 1) throw reject(fmt::format("a series has 1 axis, but this has {}", array.rank()));
  std::vector<double> series = array.to_vector<double>();
  if (const auto at = std::ranges::find_if(series, [](double x) { return std::isinf(x); });
      at != series.end()) {
    throw reject(fmt::format("reading {} is infinite; mark a missing one with NaN", at - series.begin()));
  }
  if (const auto count = std::ranges::count_if(series, present); count < 2) {
    throw reject(fmt::format("a series needs at least 2 readings, but this has {}", count));
  }
  series.erase(series.begin(), std::ranges::find_if(series, present));
  return series;
}

// `series` cut or repeated to `length`, which is marked as a symbol.
Tensor readings_of(const std::vector<double>& series, std::size_t length) {
  std::vector<double> values(length);
  for (std::size_t i = 0; i < length; ++i) values[i] = series[i % series.size()];
  return dynamic(tensor(values), 0, "steps");
}

// Filters `readings`, and prints the time and the results as a row of the table.
Estimate report(const Model& model, const Tensor& readings) {
  const auto start = std::chrono::steady_clock::now();
  Estimate estimate = filter(model, readings);
  eval(estimate);
  readings.device().wait();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  fmt::print("{:>9} {:>16.4f} {:>12.4f} {:>10.3f} {:>16}\n", readings.shape(0).value(),
             estimate.log_likelihood.item<double>(), estimate.last_level.item<double>(), time.count(),
             stats().compiles);
  return estimate;
}

void run(const Model& model, const std::vector<double>& series) {
  const Tensor readings = readings_of(series, series.size());
  fmt::print("{}\n", dump(filter(model, readings)));

  fmt::print("The series itself, and then cut or repeated to other lengths:\n\n");
  fmt::print("{:>9} {:>16} {:>12} {:>10} {:>16}\n", "steps", "log-likelihood", "last level", "time (ms)",
             "compiles so far");
  const Estimate estimate = report(model, readings);
  for (const std::size_t length : {10, 1'000, 100'000, 1'000'000}) report(model, readings_of(series, length));

  fmt::print("\nlog-likelihood: {:.4f}\nlast level: {:.4f}\ncompiles: {}\n",
             estimate.log_likelihood.item<double>(), estimate.last_level.item<double>(), stats().compiles);
  fit(readings);
}

}  // namespace

int main(int argc, char** argv) {
  std::string path;
  double noise = published_noise;
  double drift = published_drift;
  CLI::App app{"Filters a series with the local level model, and then fits its variances."};
  common::add_device_option(app);
  const auto* given =
      app.add_option("series", path, "A 1-D .npy file, with NaN for missing readings (default: the Nile)");
  app.add_option("--noise", noise, "The variance of a reading")->capture_default_str();
  app.add_option("--drift", drift, "The variance of the level's step")->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  try {
    if (!(noise > 0 && drift >= 0 && std::isfinite(noise + drift))) {
      throw std::invalid_argument("--noise must be above 0, --drift at least 0, and both finite");
    }
    run({tensor(noise), tensor(drift)},
        *given ? read_series(path) : std::vector(std::begin(nile_flow), std::end(nile_flow)));
    if (!*given) fmt::print("published: {} and {}\n", published_noise, published_drift);
  } catch (const std::exception& error) {
    fmt::print(stderr, "nile_kalman: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
