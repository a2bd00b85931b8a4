#pragma once

#include <string_view>

// Kernels are written once, in the C that CUDA and OpenCL share, and a prelude defines the rest:
//
//   i8 ... u64, f32, f64                      KERNEL(threads), FUNCTION
//   GLOBAL, SHARED, RESTRICT, ALIGNED(bytes)  UNROLL, BARRIER()
//   lane_number(), group_number(), group_count()
//   bits_of_f32, f32_of_bits, the same for f64, f32_of_f16, f16_of_f32
//   swap_if_u32, swap_if_u64, add_to_u32, add_to_u64; with HAS_FLOAT_ATOMICS, add_to_f32 and add_to_f64
namespace weft::gpu {

/// The prelude that makes it CUDA C.
std::string_view cuda_prelude();
/// The prelude that makes it OpenCL C 1.2.
std::string_view opencl_prelude();

}  // namespace weft::gpu
