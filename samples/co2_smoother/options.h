#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>

#include "smoother.h"

namespace co2 {

/// The command line.
struct Options {
  std::filesystem::path series;                 ///< The .npy file.
  Model model;                                  ///< With every number in its range.
  std::filesystem::path plot = "smoothed.svg";  ///< Where the plot goes.
  std::optional<std::filesystem::path> save;    ///< Where the numbers go.
  std::string title;                            ///< Of the plot.
  std::string x_label = "step";                 ///< The name of the time axis.
  std::string y_label = "reading";              ///< The name of what is read.
  double start = 0;                             ///< The time of the first step.
  double step = 1;                              ///< The time between two steps.
};

/// The options, or else the exit status, once the help or the fault has been printed.
std::variant<Options, int> parse_options(int argc, const char* const* argv);

}  // namespace co2
