#pragma once

#include <weft/inspect.h>
#include <weft/program.h>

#include <filesystem>
#include <optional>
#include <variant>

namespace command {

/// How the command ends. docs/command.md lists the same.
enum class Status : std::uint8_t {
  success = 0,
  check_failed = 1,
  bad_usage = 2,
  bad_input = 3,
  cannot_run = 4
};

/// What to do.
enum class Action : std::uint8_t { run, show, check, profile, info, cache_size, cache_clear };

/// The command line. Each action reads the members that it has options for.
struct Options {
  Action action = Action::info;
  std::filesystem::path program;
  std::optional<std::string> device;
  std::optional<std::filesystem::path> inputs;
  std::optional<std::filesystem::path> output;
  weft::Stage stage = weft::Stage::traced;
  weft::Program::Sizes sizes;
  std::uint64_t seed = 0;
  std::pair<double, double> range{0, 1};  ///< Of random elements.
  int runs = 10;
  std::optional<std::filesystem::path> trace;
};

/// The options; or how to end, once it has printed the help or an error.
std::variant<Options, Status> parse_options(int argc, const char* const* argv);

}  // namespace command
