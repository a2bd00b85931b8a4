#pragma once

#include "backends/gpu/driver.h"

namespace weft::gpu {

/// An Op::matmul of f32 or f64 through `blas`, which is the driver's. Both outlive the result.
std::shared_ptr<const jit::LibraryOp> make_matmul(Driver& driver, Blas& blas, DType dtype);

}  // namespace weft::gpu
