// Splits a series into a trend and a season with a Kalman smoother, fills its gaps, and plots the result.

#include <fmt/core.h>
#include <weft/weft.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <variant>

#include "options.h"
#include "plot.h"
#include "smoother.h"

namespace co2 {
namespace {

using namespace weft;

auto count_readings(const Values& series) {
  return std::ranges::count_if(series, [](double x) { return !std::isnan(x); });
}

Values read_series(const std::filesystem::path& path, const Model& model) {
  const Tensor array = load(path);
  if (array.rank() != 1) {
    throw ShapeError(fmt::format("{}: a series has 1 axis, but this has {}", path.string(), array.rank()));
  }
  Values series = array.to_vector<double>();
  if (const auto at = std::ranges::find_if(series, [](double x) { return std::isinf(x); });
      at != series.end()) {
    throw ValueError(fmt::format("{}: reading {} is infinite; mark a missing one with NaN", path.string(),
                                 at - series.begin()));
  }
  if (const auto count = count_readings(series); count <= model.states()) {
    throw ValueError(fmt::format("{}: a model of {} states needs at least {} readings, but this has {}",
                                 path.string(), model.states(), model.states() + 1, count));
  }
  return series;
}

// A component's mean, within its 95% interval.
Panel panel_of(const Component& component, std::string label, int height) {
  Panel panel{.label = std::move(label), .height = height, .line = component.mean.to_vector<double>()};
  for (std::size_t i = 0; const double variance : component.variance.to_vector<double>()) {
    const double mean = panel.line[i++], reach = 1.96 * std::sqrt(variance);
    if (!std::isfinite(mean + reach)) {
      throw ValueError(
          "the smoother lost its precision; rescale the series, or bring --prior nearer to --noise");
    }
    panel.low.push_back(mean - reach);
    panel.high.push_back(mean + reach);
  }
  return panel;
}

Figure figure_of(const Options& options, const Values& series, const Smoothed& smoothed) {
  Panel trend = panel_of(smoothed.level, options.y_label, 380);
  trend.line_name = "trend, with its 95% band";
  trend.dots_name = "readings";
  trend.dots = series;
  // The band is thin beside the trend's range, so its growth in the gaps gets a panel of its own.
  Panel doubt{.label = "trend's band (±)", .height = 120};
  for (std::size_t i = 0; i < series.size(); ++i) doubt.line.push_back(trend.high[i] - trend.line[i]);
  return {options.title,
          options.x_label,
          options.start,
          options.step,
          {trend, panel_of(smoothed.season, "season", 160), doubt}};
}

void write_text(const std::filesystem::path& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

void refuse_to_replace(const std::filesystem::path& series, const std::filesystem::path& output) {
  std::error_code absent;
  if (std::filesystem::equivalent(series, output, absent)) {
    throw ValueError(fmt::format("{}: an output would replace the series", output.string()));
  }
}

void run(const Options& options) {
  refuse_to_replace(options.series, options.plot);
  if (options.save) refuse_to_replace(options.series, *options.save);
  const Values series = read_series(options.series, options.model);
  const Smoothed smoothed = smooth(options.model, dynamic(tensor(series), 0, "steps"));
  eval(smoothed);

  const Figure figure = figure_of(options, series, smoothed);
  write_text(options.plot, to_svg(figure));
  if (options.save) {
    save(*options.save, {{"log_likelihood", smoothed.log_likelihood},
                         {"level", smoothed.level.mean},
                         {"level_variance", smoothed.level.variance},
                         {"season", smoothed.season.mean},
                         {"season_variance", smoothed.season.variance}});
  }
  const Values& trend = figure.panels[0].line;
  fmt::print("steps: {}, of which {} are missing\n", series.size(),
             std::ssize(series) - count_readings(series));
  fmt::print("log-likelihood: {:.4f}\n", smoothed.log_likelihood.item<double>());
  fmt::print("trend: from {:.6g} to {:.6g}\n", trend.front(), trend.back());
  fmt::print("compiles: {}\nplot: {}\n", stats().compiles, options.plot.string());
}

}  // namespace
}  // namespace co2

int main(int argc, char** argv) {
  const auto parsed = co2::parse_options(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  try {
    co2::run(std::get<co2::Options>(parsed));
  } catch (const std::exception& error) {
    fmt::print(stderr, "co2_smoother: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
