#pragma once

#include "backends/gpu/driver.h"

namespace weft::gpu {

/// The kernels called `entries` in `source`, from the disk cache or else the driver's compiler.
std::shared_ptr<const Module> find_or_build(Driver& driver, std::string_view source,
                                            std::span<const std::string> entries);

}  // namespace weft::gpu
