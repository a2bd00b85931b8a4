#pragma once

#include "backends/gpu/driver.h"

namespace weft::gpu::opencl {

/// Device `index` among those of all platforms, with the GPUs first. Throws DeviceError.
std::unique_ptr<Driver> open_device(int index);

}  // namespace weft::gpu::opencl
