#pragma once

#include <map>
#include <string>
#include <vector>

#include "jit/kernel/kernel.h"

namespace weft::jit::kernel {

/// Kernels that differ only in their numbers and in where they read and write, as those of a loop that was
/// unrolled while recording do. The first few keep their constants, and the rest share code.
class Relatives {
 public:
  /// A number that is passed at run time takes an f64 if it is a float, which some devices lack.
  explicit Relatives(bool passes_floats) : passes_floats_(passes_floats) {}

  /// Takes a kernel that is unlike all before it. If it has enough relatives, the constants in which they
  /// differ become free symbols, `passed` gets the values for its `sizes`, and the answer is true.
  bool generalize(Kernel& kernel, std::vector<ir::Size>& passed);

 private:
  using Constants = std::vector<std::int64_t>;

  bool passes_floats_;
  std::map<std::string, std::vector<Constants>> eldest_;  // By their form without those.
};

}  // namespace weft::jit::kernel
