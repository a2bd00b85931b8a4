#pragma once

#include <weft/inspect.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "decoder.h"

namespace gpt2 {

/// What the command line asks for.
struct Options {
  std::filesystem::path folder;              ///< Holds the model.
  std::vector<std::string> prompts;          ///< Each is continued by itself.
  std::vector<std::filesystem::path> files;  ///< Each holds one more prompt.
  int tokens = 50;                           ///< The most to add to a prompt.
  Sampling sampling;                         ///< By default, greedy.
  std::uint64_t seed = 0;                    ///< Of the draws.
  bool ids = false;                          ///< Prints the tokens' numbers in place of their text.
  bool tokenize = false;                     ///< Prints those of the prompts, and runs no model.
  std::optional<weft::Stage> dump;           ///< A form of one token's step, to print in place of running.
};

/// The options, or else the status to exit with, once the help or an error has been printed.
std::variant<Options, int> parse_options(int argc, const char* const* argv);

}  // namespace gpt2
