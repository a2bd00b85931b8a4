#pragma once

#include "backends/gpu/driver.h"
#include "backends/gpu/opencl/api.h"

namespace weft::gpu::opencl {

/// CLBlastSgemmStridedBatched and its twin. They are declared here so that weft builds without the library,
/// and a test compares them with its header.
template <class Real>
using GemmStridedBatched = int(unsigned layout, unsigned transpose_a, unsigned transpose_b, std::size_t m,
                               std::size_t n, std::size_t k, Real alpha, cl_mem a, std::size_t a_offset,
                               std::size_t a_leading, std::size_t a_stride, cl_mem b, std::size_t b_offset,
                               std::size_t b_leading, std::size_t b_stride, Real beta, cl_mem c,
                               std::size_t c_offset, std::size_t c_leading, std::size_t c_stride,
                               std::size_t batch, cl_command_queue* queue, cl_event* event);
/// Its enumerators.
inline constexpr unsigned column_major = 102, as_stored = 111, as_transposed = 112;

/// CLBlast on `queue`, which outlives it. Throws DeviceError if it is not installed.
std::unique_ptr<Blas> load_clblast(cl_command_queue queue);

}  // namespace weft::gpu::opencl
