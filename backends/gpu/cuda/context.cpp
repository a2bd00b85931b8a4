#include "backends/gpu/cuda/context.h"

#include "ir/diagnostics.h"

namespace weft::gpu::cuda {

void check(int status, std::string_view call) {
  if (status == 0) return;
  if (status == DriverApi::CUDA_ERROR_OUT_OF_MEMORY)
    ir::fail<LimitError>("the CUDA device is out of memory, in {}", call);
  const char* cause = nullptr;
  loaded<DriverApi>().cuGetErrorString(status, &cause);
  ir::fail<DeviceError>("{} failed with CUDA error {}: {}", call, status,
                        cause != nullptr ? cause : "unknown");
}

Context::Context(int device) : device_(device) {
  const auto& api = loaded<DriverApi>();
  check(api.cuDevicePrimaryCtxRetain(&context_, device), "cuDevicePrimaryCtxRetain");
  const int status = [&] {
    const Current current(*this);
    return api.cuStreamCreate(&stream_, DriverApi::CU_STREAM_NON_BLOCKING);
  }();
  if (status != 0) api.cuDevicePrimaryCtxRelease_v2(device);
  check(status, "cuStreamCreate");
}

Context::~Context() {
  {
    const Current current(*this);
    loaded<DriverApi>().cuStreamDestroy_v2(stream_);
  }
  loaded<DriverApi>().cuDevicePrimaryCtxRelease_v2(device_);
}

Context::Current::Current(const Context& context) noexcept
    : is_pushed_(loaded<DriverApi>().cuCtxPushCurrent_v2(context.context_) == 0) {}

Context::Current::~Current() {
  CUctx_st* popped = nullptr;
  if (is_pushed_) loaded<DriverApi>().cuCtxPopCurrent_v2(&popped);
}

}  // namespace weft::gpu::cuda
