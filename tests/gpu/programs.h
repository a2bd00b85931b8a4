#pragma once

#include <span>

#include "tests/support/harness.h"

// Programs that take each way in which a GPU shares work, at sizes that need several groups and leave a part
// of the last one idle. They are small enough for Oclgrind, and nearly all compute whole numbers, so are
// exact.
namespace weft::testing {

struct GpuProgram {
  std::string name;
  Tensors (*record)();
  /// What shows that it takes the path that it is here for: pieces of its plan or its source.
  std::vector<std::string> signs{};
  std::int64_t launches = -1;  ///< Of generated kernels, where that is promised.
  double tolerance = 0;        ///< Relative above 1.
};

/// Those that need no library.
std::span<const GpuProgram> kernel_programs();
/// Those that a library may take.
std::span<const GpuProgram> library_programs();

/// Numbers from `least` to `most` on the default device, the same for the same arguments.
Tensor drawn(const Sizes& shape, DType dtype = f32, int least = -3, int most = 3);

/// Checks `program` on the default device against the interpreter.
void check_results(const GpuProgram& program);

}  // namespace weft::testing
