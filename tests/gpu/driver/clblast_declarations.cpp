// weft declares CLBlast's functions itself. This file compiles only if the library's header agrees.
#include "backends/gpu/opencl/clblast.h"
// After it, which chooses the version of OpenCL.
#include <clblast_c.h>

#include "tests/gpu/declarations.h"

namespace weft::gpu::opencl {

using testing::WithoutEnums;
static_assert(std::is_same_v<WithoutEnums<unsigned, decltype(CLBlastSgemmStridedBatched)>::type,
                             GemmStridedBatched<float>>);
static_assert(std::is_same_v<WithoutEnums<unsigned, decltype(CLBlastDgemmStridedBatched)>::type,
                             GemmStridedBatched<double>>);
static_assert(column_major == CLBlastLayoutColMajor && as_stored == CLBlastTransposeNo &&
              as_transposed == CLBlastTransposeYes);

}  // namespace weft::gpu::opencl
