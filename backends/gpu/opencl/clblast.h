#pragma once

#include "backends/gpu/driver.h"
#include "backends/gpu/opencl/api.h"

namespace weft::gpu::opencl {

/// CLBlastSgemm and its twin. They are declared here so that weft builds without the library, and a test
/// compares them with its header.
template <class Real>
using GemmSingle = int(unsigned layout, unsigned transpose_a, unsigned transpose_b, std::size_t m,
                       std::size_t n, std::size_t k, Real alpha, cl_mem a, std::size_t a_offset,
                       std::size_t a_leading, cl_mem b, std::size_t b_offset, std::size_t b_leading,
                       Real beta, cl_mem c, std::size_t c_offset, std::size_t c_leading,
                       cl_command_queue* queue, cl_event* event);
/// CLBlastSgemmBatched and its twin. The strided form ignores the offset and the batch stride of a large
/// operand that needs no padding, in versions 1.5 to 1.7.
template <class Real>
using GemmBatched = int(unsigned layout, unsigned transpose_a, unsigned transpose_b, std::size_t m,
                        std::size_t n, std::size_t k, const Real* alphas, cl_mem a,
                        const std::size_t* a_offsets, std::size_t a_leading, cl_mem b,
                        const std::size_t* b_offsets, std::size_t b_leading, const Real* betas, cl_mem c,
                        const std::size_t* c_offsets, std::size_t c_leading, std::size_t batch,
                        cl_command_queue* queue, cl_event* event);
/// Its enumerators.
inline constexpr unsigned column_major = 102, as_stored = 111, as_transposed = 112;

/// CLBlast on `queue`, which outlives it. Throws DeviceError if it is not installed.
std::unique_ptr<Blas> load_clblast(cl_command_queue queue);

}  // namespace weft::gpu::opencl
