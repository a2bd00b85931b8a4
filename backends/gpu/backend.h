#pragma once

#include "backends/gpu/driver.h"

namespace weft::gpu {

/// The backend that runs on the device of `driver`.
std::unique_ptr<jit::Backend> make_backend(std::unique_ptr<Driver> driver);

}  // namespace weft::gpu
