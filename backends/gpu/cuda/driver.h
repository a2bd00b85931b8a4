#pragma once

#include "backends/gpu/driver.h"

namespace weft::gpu::cuda {

/// Device `index`, as the driver counts them. Throws DeviceError.
std::unique_ptr<Driver> open_device(int index);

}  // namespace weft::gpu::cuda
