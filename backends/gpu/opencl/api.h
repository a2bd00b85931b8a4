#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>

#include "backends/gpu/optional.h"
#include "jit/libraries/shared_library.h"

namespace weft::gpu::opencl {

/// The functions of the OpenCL loader, with the types that its header gives them.
struct Api {
  jit::SharedLibrary library{"the OpenCL loader", {"libOpenCL.so.1"}};
// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming): the names are OpenCL's.
#define WEFT_FUNCTION(name) decltype(::name)* name = library.function<decltype(::name)>(#name)
  WEFT_FUNCTION(clGetPlatformIDs);
  WEFT_FUNCTION(clGetPlatformInfo);
  WEFT_FUNCTION(clGetDeviceIDs);
  WEFT_FUNCTION(clGetDeviceInfo);
  WEFT_FUNCTION(clCreateContext);
  WEFT_FUNCTION(clReleaseContext);
  WEFT_FUNCTION(clCreateCommandQueue);
  WEFT_FUNCTION(clReleaseCommandQueue);
  WEFT_FUNCTION(clCreateBuffer);
  WEFT_FUNCTION(clReleaseMemObject);
  WEFT_FUNCTION(clEnqueueWriteBuffer);
  WEFT_FUNCTION(clEnqueueReadBuffer);
  WEFT_FUNCTION(clEnqueueCopyBuffer);
  WEFT_FUNCTION(clEnqueueFillBuffer);
  WEFT_FUNCTION(clFlush);
  WEFT_FUNCTION(clFinish);
  WEFT_FUNCTION(clCreateProgramWithSource);
  WEFT_FUNCTION(clCreateProgramWithBinary);
  WEFT_FUNCTION(clBuildProgram);
  WEFT_FUNCTION(clGetProgramBuildInfo);
  WEFT_FUNCTION(clGetProgramInfo);
  WEFT_FUNCTION(clReleaseProgram);
  WEFT_FUNCTION(clCreateKernel);
  WEFT_FUNCTION(clReleaseKernel);
  WEFT_FUNCTION(clSetKernelArg);
  WEFT_FUNCTION(clEnqueueNDRangeKernel);
#undef WEFT_FUNCTION
  // NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
};

/// Loads them on first use. Throws DeviceError.
const Api& api();

/// Throws LimitError if `status` says that memory ran out, and DeviceError for any other failure of `call`.
void check(cl_int status, std::string_view call);

/// An OpenCL object, with the function that releases it.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

/// The buffer that an Address names.
inline cl_mem to_buffer(std::byte* buffer) { return reinterpret_cast<cl_mem>(buffer); }

}  // namespace weft::gpu::opencl
