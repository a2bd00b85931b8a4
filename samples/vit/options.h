#pragma once

#include <weft/inspect.h>

#include <filesystem>
#include <optional>
#include <variant>
#include <vector>

#include "preprocess.h"

namespace vit {

/// What the command line asks for.
struct Options {
  std::filesystem::path folder;               ///< Holds the model.
  std::vector<std::filesystem::path> images;  ///< At least one.
  int top = 5;                                ///< How many labels to print for each.
  std::vector<int> batches{8};                ///< The size of each batch in turn. The last one repeats.
  std::vector<Resolution> resolutions;        ///< If there is none, the model's own serves.
  std::optional<weft::Stage> dump;            ///< A form of the program, to print in place of running it.
  std::optional<std::filesystem::path> save;  ///< A file for the pixels and logits of every batch.
};

/// The options, or else the status to exit with, once the help or an error has been printed.
std::variant<Options, int> parse_options(int argc, const char* const* argv);

}  // namespace vit
