// weft declares CLBlast's functions itself. This file compiles only if the library's header agrees.
#include "backends/gpu/opencl/clblast.h"
// After it, which chooses the version of OpenCL.
#include <clblast_c.h>

#include "tests/gpu/declarations.h"

namespace weft::gpu::opencl {

using testing::WithoutEnums;
static_assert(std::is_same_v<WithoutEnums<unsigned, decltype(CLBlastSgemm)>::type, GemmSingle<float>>);
static_assert(std::is_same_v<WithoutEnums<unsigned, decltype(CLBlastDgemm)>::type, GemmSingle<double>>);
static_assert(
    std::is_same_v<WithoutEnums<unsigned, decltype(CLBlastSgemmBatched)>::type, GemmBatched<float>>);
static_assert(
    std::is_same_v<WithoutEnums<unsigned, decltype(CLBlastDgemmBatched)>::type, GemmBatched<double>>);
static_assert(column_major == CLBlastLayoutColMajor && as_stored == CLBlastTransposeNo &&
              as_transposed == CLBlastTransposeYes);

}  // namespace weft::gpu::opencl
