#pragma once

#include "backends/gpu/cuda/context.h"
#include "backends/gpu/driver.h"

namespace weft::gpu::cuda {

/// cuBLAS on the stream of `context`, which outlives it. Throws DeviceError if it is not installed.
std::unique_ptr<Blas> load_cublas(const Context& context);

}  // namespace weft::gpu::cuda
