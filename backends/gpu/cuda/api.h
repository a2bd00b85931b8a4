#pragma once

#include <cstdint>

#include "backends/gpu/optional.h"
#include "jit/libraries/shared_library.h"

// The toolkit's opaque types, under its own names, so that weft builds without its headers.
// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
struct CUctx_st;
struct CUstream_st;
struct CUmod_st;
struct CUfunc_st;
struct _nvrtcProgram;
struct cublasContext;
struct cudnnContext;
struct cudnnTensorStruct;
struct cudnnFilterStruct;
struct cudnnConvolutionStruct;
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

namespace weft::gpu::cuda {

/// A CUdeviceptr.
using DevicePointer = unsigned long long;
/// The type of cublasSgemmStridedBatched_64 and its twin.
template <class Real>
using GemmStridedBatched = int(cublasContext*, int, int, std::int64_t, std::int64_t, std::int64_t,
                               const Real*, const Real*, std::int64_t, long long, const Real*, std::int64_t,
                               long long, const Real*, Real*, std::int64_t, long long, std::int64_t);

/// Opens a library of the toolkit, where the system's loader finds it or else under CUDA_HOME.
jit::SharedLibrary open_toolkit_library(std::string what, const std::vector<std::string>& files);
/// The versions of `library` that weft knows and the driver can run, newest first.
std::vector<std::string> usable_versions(const std::string& library);

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming)
#define WEFT_FUNCTION(name, ...) std::add_pointer_t<__VA_ARGS__> name = library.function<__VA_ARGS__>(#name);
#define WEFT_CONSTANT(name, value) static constexpr int name = value;

/// The driver. The toolkit's libcuda.so, without a version, is only a stub.
struct DriverApi {
  jit::SharedLibrary library{"the NVIDIA driver", {"libcuda.so.1"}};
#define WEFT_DRIVER_API
#include "backends/gpu/cuda/api.def"
};

/// The compiler.
struct NvrtcApi {
  NvrtcApi();
  jit::SharedLibrary library =
      open_toolkit_library("NVRTC, of the CUDA toolkit 12 or 13,", usable_versions("libnvrtc"));
#define WEFT_NVRTC_API
#include "backends/gpu/cuda/api.def"
};

/// The library of matrix products.
struct CublasApi {
  jit::SharedLibrary library = open_toolkit_library("cuBLAS", usable_versions("libcublas"));
#define WEFT_CUBLAS_API
#include "backends/gpu/cuda/api.def"
};

/// The library of convolutions.
struct CudnnApi {
  jit::SharedLibrary library = open_toolkit_library("cuDNN", {"libcudnn.so.9"});
#define WEFT_CUDNN_API
#include "backends/gpu/cuda/api.def"
};

#undef WEFT_FUNCTION
#undef WEFT_CONSTANT
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)

/// One of those, loaded on first use and never freed, since a static tensor may outlive it. Throws
/// DeviceError.
template <class Api>
const Api& loaded() {
  static const Api& api = *new Api;
  return api;
}

}  // namespace weft::gpu::cuda
