#pragma once

#include <weft/inspect.h>

#include <filesystem>
#include <optional>
#include <variant>
#include <vector>

namespace transducer {

/// The command line.
struct Options {
  std::vector<std::filesystem::path> utterances;  ///< The .npy files of features.
  std::filesystem::path weights;                  ///< The .safetensors file.
  std::optional<std::filesystem::path> tokens;    ///< Their texts. Without it, their numbers are printed.
  int max_symbols = 3;                            ///< The most labels from one frame.
  std::optional<std::filesystem::path> save;      ///< Where the tokens and lattices go.
  std::optional<weft::Stage> dump;                ///< Print the decoder at this stage, and run nothing.
};

/// The options, or else the exit status, once the help or the fault has been printed.
std::variant<Options, int> parse_options(int argc, const char* const* argv);

}  // namespace transducer
