#pragma once

#include <string>
#include <vector>

namespace co2 {

/// A value for each step.
using Values = std::vector<double>;

/// One set of axes. Its dots and its band may be empty.
struct Panel {
  std::string label;        ///< The name of the vertical axis.
  int height = 0;           ///< In pixels.
  std::string dots_name{};  ///< For the legend.
  Values dots{};            ///< NaN is not drawn.
  std::string line_name{};  ///< For the legend, which a panel has only if this is not empty.
  Values line{};            ///< Finite.
  Values low{}, high{};     ///< The edges of a band round the line. Finite.
};

/// Panels, one below another, that share a time axis.
struct Figure {
  std::string title;          ///< Above them.
  std::string time_label;     ///< Below them.
  double start = 0;           ///< The time of the first step.
  double step = 1;            ///< The time between two steps.
  std::vector<Panel> panels;  ///< At least one, and all with as many steps.
};

/// The figure as an SVG document, whose size is bounded however many steps there are. The texts may hold any
/// bytes. An axis whose length overflows is a std::range_error.
std::string to_svg(const Figure& figure);

}  // namespace co2
