#include "plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "xml.h"

namespace co2 {
namespace {

// In pixels.
constexpr double page_width = 1100, right_edge = 1070;
constexpr double top_margin = 44, legend_height = 22, panel_gap = 18, bottom_margin = 40;
constexpr double row_spacing = 22, column_spacing = 90;  // The least between two ticks.

constexpr std::string_view dots_style =
    R"(fill="none" stroke="#888" stroke-width="2" stroke-linecap="round")";
constexpr std::string_view line_style = R"(fill="none" stroke="#14508c" stroke-linejoin="round")";
constexpr std::string_view band_style = R"(fill="#3c96e6" fill-opacity="0.4")";
constexpr std::string_view grid_style = R"(stroke="#e4e4e4")";
constexpr std::string_view frame_style = R"(fill="none" stroke="#444")";

struct Tick {
  double pixel;
  std::string label;
};

// Maps the values from `low` to `high`, and a margin, to the pixels from `first` to `last`.
class Scale {
 public:
  Scale(double low, double high, double first, double last) : first_(first), last_(last) {
    // A flat series still needs an axis, with ticks that differ in their printed digits.
    const double margin = std::max({0.02 * (high - low), 1e-9 * std::abs(high), 1e-100});
    low_ = low - margin;
    high_ = high + margin;
    if (!std::isfinite(high_ - low_)) {
      throw std::range_error(fmt::format("an axis from {} to {} is too long to plot", low, high));
    }
  }

  double operator()(double value) const { return std::lerp(first_, last_, (value - low_) / (high_ - low_)); }

  // At the multiples of 1, 2 or 5 times a power of ten, at least `spacing` pixels apart.
  [[nodiscard]] std::vector<Tick> ticks(double spacing) const {
    const double least = (high_ - low_) / std::abs(last_ - first_) * spacing;
    const double power = std::pow(10, std::floor(std::log10(least)));
    double stride = 10 * power;
    for (const int factor : {5, 2, 1}) {
      if (factor * power >= least) stride = factor * power;
    }
    std::vector<Tick> ticks;
    for (auto i = std::llround(std::ceil(low_ / stride)); static_cast<double>(i) * stride <= high_; ++i) {
      const double value = static_cast<double>(i) * stride;
      ticks.push_back({(*this)(value), fmt::format("{:.12g}", value)});
    }
    return ticks;
  }

 private:
  double first_, last_, low_, high_;
};

// The steps to draw: those of the least and the greatest value in each of a fixed number of runs. Runs are
// narrower than a pixel, so the outline is that of the whole series.
std::vector<std::size_t> visible_steps(const Values& values) {
  constexpr std::size_t runs = 2000;
  std::vector<std::size_t> steps;
  for (std::size_t run = 0; run < runs; ++run) {
    std::optional<std::size_t> least, greatest;
    for (std::size_t i = values.size() * run / runs; i < values.size() * (run + 1) / runs; ++i) {
      if (std::isnan(values[i])) continue;
      if (!least || values[i] < values[*least]) least = i;
      if (!greatest || values[i] >= values[*greatest]) greatest = i;
    }
    if (!least || !greatest) continue;
    steps.push_back(std::min(*least, *greatest));
    if (*least != *greatest) steps.push_back(std::max(*least, *greatest));
  }
  return steps;
}

Scale vertical_scale(const Panel& panel, double top) {
  double low = std::numeric_limits<double>::infinity(), high = -low;
  for (const Values* values : {&panel.dots, &panel.line, &panel.low, &panel.high}) {
    for (const double value : *values) {
      low = std::fmin(low, value);
      high = std::fmax(high, value);
    }
  }
  return {low, high, top + panel.height, top};
}

// Room for the names of the vertical axes, and for the longest label of their ticks.
double left_margin(const Figure& figure) {
  constexpr double name_width = 50, digit_width = 8.5;
  std::size_t digits = 0;
  for (const Panel& panel : figure.panels) {
    for (const Tick& tick : vertical_scale(panel, 0).ticks(row_spacing))
      digits = std::max(digits, tick.label.size());
  }
  return name_width + std::ceil(digit_width * static_cast<double>(digits));
}

// Writes the elements of one figure.
class Painter {
 public:
  explicit Painter(const Figure& figure)
      : figure_(figure),
        left_(left_margin(figure)),
        x_(time_of(0), time_of(figure.panels[0].line.size() - 1), left_, right_edge) {}

  std::string paint() && {
    double top = top_margin;
    for (const Panel& panel : figure_.panels) {
      if (!panel.line_name.empty()) {
        legend(panel, top);
        top += legend_height;
      }
      const Scale y = vertical_scale(panel, top);
      axes(panel, y, top);
      data(panel, y);
      top += panel.height + panel_gap;
    }
    const double middle = (left_ + right_edge) / 2;
    for (const Tick& tick : time_ticks()) text(tick.pixel, top, tick.label, R"(text-anchor="middle")");
    text(middle, top + 24, figure_.time_label, R"(text-anchor="middle")");
    text(middle, 30, figure_.title, R"(text-anchor="middle" font-size="18")");
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(font-family="sans-serif" font-size="13">
<rect width="{0}" height="{1}" fill="white"/>
{2}</svg>
)",
        page_width, top + bottom_margin, elements_);
  }

 private:
  void axes(const Panel& panel, const Scale& y, double top) {
    std::string grid, frame = fmt::format("M{0},{1}H{2}v{3}H{0}z", left_, top, right_edge, panel.height);
    for (const Tick& tick : time_ticks()) {
      grid += fmt::format("M{:.1f},{}v{}", tick.pixel, top, panel.height);
      frame += fmt::format("M{:.1f},{}v5", tick.pixel, top + panel.height);
    }
    for (const Tick& tick : y.ticks(row_spacing)) {
      grid += fmt::format("M{},{:.1f}H{}", left_, tick.pixel, right_edge);
      frame += fmt::format("M{},{:.1f}h-5", left_, tick.pixel);
      text(left_ - 8, tick.pixel + 4, tick.label, R"(text-anchor="end")");
    }
    path("grid", grid, grid_style);
    path("frame", frame, frame_style);
    text(-(top + panel.height / 2.0), 20, panel.label, R"*(text-anchor="middle" transform="rotate(-90)")*");
  }

  void data(const Panel& panel, const Scale& y) {
    const auto points = [&](const Values& values, const auto& steps, std::string_view before,
                            std::string_view after) {
      std::string list;
      for (const std::size_t i : steps) {
        list += fmt::format("{}{:.1f},{:.1f}{}", before, x_(time_of(i)), y(values[i]), after);
      }
      return list;
    };
    // A dot is a stroke of no length, with round caps.
    if (!panel.dots.empty())
      path("dots", points(panel.dots, visible_steps(panel.dots), "M", "h0"), dots_style);
    if (!panel.low.empty()) {
      std::vector<std::size_t> back = visible_steps(panel.low);
      std::ranges::reverse(back);
      path("band",
           "M" + points(panel.high, visible_steps(panel.high), "", " ") + points(panel.low, back, "", " ") +
               "z",
           band_style);
    }
    path("line", "M" + points(panel.line, visible_steps(panel.line), "", " "), line_style);
  }

  // Above the panel, where it can hide no data.
  void legend(const Panel& panel, double top) {
    const double x = left_, second = x + 240, y = top + 8;
    path("key", fmt::format("M{},{}h24v10h-24z", x, y - 5), band_style);
    path("key", fmt::format("M{},{}h24", x, y), line_style);
    text(x + 32, y + 4, panel.line_name, "");
    path("key", fmt::format("M{},{}h0m8,0h0m8,0h0", second + 4, y), dots_style);
    text(second + 32, y + 4, panel.dots_name, "");
  }

  void path(std::string_view kind, const std::string& moves, std::string_view style) {
    elements_ += fmt::format("<path class=\"{}\" d=\"{}\" {}/>\n", kind, moves, style);
  }

  void text(double x, double y, std::string_view words, std::string_view style) {
    elements_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, xml_text(words));
  }

  [[nodiscard]] double time_of(std::size_t step) const {
    return figure_.start + figure_.step * static_cast<double>(step);
  }
  [[nodiscard]] std::vector<Tick> time_ticks() const { return x_.ticks(column_spacing); }

  const Figure& figure_;
  double left_;
  Scale x_;
  std::string elements_;
};

}  // namespace

std::string to_svg(const Figure& figure) { return Painter(figure).paint(); }

}  // namespace co2
