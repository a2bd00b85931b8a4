#include "options.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cmath>

#include "common/device_option.h"

namespace co2 {
namespace {

// The filter stores a covariance for each step, which is 35 kB at this many.
constexpr int max_harmonics = 32;

void check_ranges(const Options& options) {
  const auto require = [](const char* name, double value, bool holds, const char* range) {
    if (!holds || !std::isfinite(value)) {
      throw CLI::ValidationError(name, fmt::format("{} is not a finite number{}", value, range));
    }
  };
  const Model& model = options.model;
  require("--period", model.period, model.period >= 2, " of at least 2");
  require("--noise", model.noise, model.noise > 0, " above 0");
  require("--level-drift", model.level_drift, model.level_drift >= 0, " of at least 0");
  require("--slope-drift", model.slope_drift, model.slope_drift >= 0, " of at least 0");
  require("--season-drift", model.season_drift, model.season_drift >= 0, " of at least 0");
  require("--prior", model.prior, model.prior > 0, " above 0");
  require("--start", options.start, true, "");
  require("--step", options.step, options.step > 0, " above 0");
  if (2 * model.harmonics > model.period) {
    throw CLI::ValidationError("--harmonics",
                               fmt::format("a period of {} has room for {}, not {}", model.period,
                                           std::floor(model.period / 2), model.harmonics));
  }
}

}  // namespace

std::variant<Options, int> parse_options(int argc, const char* const* argv) {
  Options options;
  Model& model = options.model;
  const auto set_save = [&](const std::string& path) { options.save = path; };

  CLI::App app{"Splits a series into a trend and a season, fills its gaps, and plots them."};
  common::add_device_option(app);
  auto* const series = app.add_option(
      "series", options.series, "A 1-D .npy file, with NaN for missing readings (default: Mauna Loa's CO2)");
  series->needs(app.add_option("--period", model.period, "The length of a season in steps"));
  app.option_defaults()->always_capture_default();
  app.add_option("--harmonics", model.harmonics, "The sine waves in the season; at most half the period")
      ->check(CLI::Range(1, max_harmonics));
  app.add_option("--noise", model.noise, "The variance of a reading");
  app.add_option("--level-drift", model.level_drift, "The variance of a step of the level");
  app.add_option("--slope-drift", model.slope_drift, "The variance of a step of the slope");
  app.add_option("--season-drift", model.season_drift, "The variance of a step of the season's states");
  app.add_option("--prior", model.prior, "The variance of each state at the start, about 0");
  app.add_option("--plot", options.plot, "The SVG file to write");
  app.add_option_function<std::string>("--save", set_save, "A .safetensors file for the means and variances");
  app.add_option("--title", options.title, "The plot's title (default: the file's name)");
  app.add_option("--x-label", options.x_label, "The name of the time axis");
  app.add_option("--y-label", options.y_label, "The name of what is read");
  app.add_option("--start", options.start, "The time of the first step");
  app.add_option("--step", options.step, "The time between two steps");

  const auto unless_given = [&](const char* name, auto& option, const auto& value) {
    if (app.count(name) == 0) option = value;
  };
  try {
    app.parse(argc, argv);
    if (!*series) {
      // In the public domain: Keeling and Whorf, Carbon Dioxide Information Analysis Center (2004), by way of
      // statsmodels' data sets. The first week is that of 29 March 1958.
      options.series = MAUNA_LOA_CO2;
      unless_given("--title", options.title, "Weekly CO₂ at Mauna Loa (Keeling and Whorf, 2004)");
      unless_given("--x-label", options.x_label, "year");
      unless_given("--y-label", options.y_label, "CO₂ (ppm)");
      unless_given("--start", options.start, 1958 + 87 / 365.25);
      unless_given("--step", options.step, 7 / 365.25);
    } else {
      unless_given("--title", options.title, options.series.filename().string());
    }
    if (model.period < 2 * Model{}.harmonics) unless_given("--harmonics", model.harmonics, 1);
    check_ranges(options);
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  return options;
}

}  // namespace co2
