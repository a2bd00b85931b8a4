#pragma once

#include <filesystem>
#include <optional>

#include "tests/backends/fuzz/program.h"

// Comparing the default device with the interpreter on a program, and making a difference easy to study.
namespace weft::testing::fuzz {

/// Accepts floats that lie within `error`, and any NaN for another.
Tolerance within_error(double error);

/// The first run that goes wrong.
struct Failure {
  Program program;
  int trial = 0;
  std::string problem;
  std::optional<Program> twin{};  ///< What shared its cache, if that matters.
};

/// Runs every trial of `program` through one new cache, each followed by the same trial of `twin`.
std::optional<Failure> find_failure(const Program& program, const std::optional<Program>& twin = {});

/// The failure of a program from which no step, output, mark, hazard or twin can go.
Failure shrink(Failure failure);

/// Saves the program as STEM.weft and its inputs as STEM.safetensors, and describes the failure.
std::string report(const Failure& failure, const std::filesystem::path& stem);

}  // namespace weft::testing::fuzz
