#include "inputs.h"

#include <fmt/core.h>
#include <weft/bitcast.h>
#include <weft/files.h>
#include <weft/from_host.h>
#include <weft/tree.h>

#include <cmath>
#include <random>

namespace command {
namespace {

bool is_floating(weft::DType dtype) {
  return dtype == weft::f16 || dtype == weft::bf16 || dtype == weft::f32 || dtype == weft::f64;
}

// The standard's distributions differ between libraries, and a seed should give the same inputs everywhere.
double draw_fraction(std::mt19937_64& engine) { return static_cast<double>(engine() >> 11) * 0x1p-53; }

}  // namespace

weft::Program::Named given_inputs(const Options& options) {
  return options.inputs ? weft::load_all(*options.inputs, nowhere) : weft::Program::Named();
}

weft::Program::Named random_inputs(const weft::Program& program, const Options& options) {
  std::mt19937_64 engine(options.seed);
  const auto [low, high] = options.range;
  weft::Program::Named inputs = program.example_inputs(options.sizes, nowhere);
  for (auto& [name, input] : inputs) {
    const weft::DType declared = input.dtype();
    // Each part of a complex element is drawn by itself.
    if (declared == weft::c64 || declared == weft::c128)
      input = weft::bitcast(input, declared == weft::c64 ? weft::f32 : weft::f64);
    const weft::DType dtype = input.dtype();
    if (!is_floating(dtype) && dtype != weft::bool_ && std::ceil(low) > high)
      throw weft::ValueError(fmt::format(R"(the input "{}" holds integers, but --range has none)", name));
    std::vector<double> elements(input.size().value());
    for (double& element : elements) {
      const double fraction = draw_fraction(engine);
      if (dtype == weft::bool_) {
        element = std::round(fraction);
      } else {
        element = is_floating(dtype) ? std::lerp(low, high, fraction)
                                     : std::floor(std::lerp(std::ceil(low), std::floor(high) + 1, fraction));
      }
    }
    input = weft::tensor(elements, input.shape(), {dtype, nowhere});
    if (dtype != declared) weft::eval(input = weft::bitcast(input, declared));
  }
  return inputs;
}

}  // namespace command
