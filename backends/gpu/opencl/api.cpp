#include "backends/gpu/opencl/api.h"

#include "ir/diagnostics.h"

namespace weft::gpu::opencl {

const Api& api() {
  static const Api& functions = *new Api;  // Never freed, since a static tensor may outlive it.
  return functions;
}

void check(cl_int status, std::string_view call) {
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
    ir::fail<LimitError>("the OpenCL device is out of memory, in {}", call);
  if (status != CL_SUCCESS) ir::fail<DeviceError>("{} failed with OpenCL error {}", call, status);
}

}  // namespace weft::gpu::opencl
