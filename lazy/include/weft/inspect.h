#pragma once

#include <weft/detail/flat_tree.h>

#include <cstdint>
#include <string>

namespace weft {

/// The forms that a graph takes on its way to the device.
enum class Stage : std::uint8_t {
  traced,     ///< The graph as recorded, with calls of jitted functions inlined.
  optimized,  ///< The graph after simplification.
  plan,       ///< The steps and buffers.
  kernels,    ///< The loop programs.
  code,       ///< What the code generator is given: on the CPU, LLVM IR.
  assembly,   ///< What it makes of that.
  dot,        ///< The plan as a picture, in the language of Graphviz.
};

/// The graph that computes the tensors in `tree`, as text; one for each device. It evaluates nothing.
std::string dump(const detail::LocatedTensors& tree, Stage stage = Stage::traced);

/// What the whole process has done since the last reset_stats().
struct Stats {
  std::int64_t compiles = 0;       ///< Graphs planned for a device: misses of the cache.
  std::int64_t kernels_built = 0;  ///< Kernels that went through a code generator.
  std::int64_t cache_hits = 0;     ///< Evaluations that found their plan.
  std::int64_t launches = 0;       ///< Runs of generated kernels; a whole fused loop is one.
  std::int64_t library_calls = 0;  ///< Calls of a library such as oneDNN.
  std::int64_t peak_bytes = 0;     ///< The most tensor and scratch memory in use, above that at the reset.
  std::int64_t traces = 0;         ///< Traces that jit made. A call that matches one is not counted.
  std::int64_t copied_bytes = 0;   ///< Of inputs that might have changed in place, but had to be copied.
};

/// The counts so far.
Stats stats();
/// Starts every count again from 0.
void reset_stats();

}  // namespace weft
