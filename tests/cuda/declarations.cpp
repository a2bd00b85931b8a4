// weft declares NVIDIA's functions itself. This file compiles only if the toolkit's headers agree.
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <string_view>

#include "backends/gpu/cuda/api.h"
#include "tests/gpu/declarations.h"

namespace weft::gpu::cuda {

// The headers turn an old name into the current one by a macro. A name that they would change is out of date.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WEFT_AS_TEXT(name) #name
#define WEFT_FUNCTION(name, ...)                                                                  \
  static_assert(std::is_same_v<testing::WithoutEnums<int, decltype(::name)>::type, __VA_ARGS__>); \
  static_assert(std::string_view(#name) == WEFT_AS_TEXT(name));
#define WEFT_CONSTANT(name, value) static_assert(::name == value);
// NOLINTEND(bugprone-macro-parentheses)

#define WEFT_DRIVER_API
#define WEFT_NVRTC_API
#define WEFT_CUBLAS_API
#define WEFT_CUDNN_API
#include "backends/gpu/cuda/api.def"

}  // namespace weft::gpu::cuda
