#include "backends/gpu/cuda/nvrtc.h"

#include <array>

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/source/dialect.h"
#include "ir/diagnostics.h"

namespace weft::gpu::cuda {
namespace {

void check_nvrtc(int status) {
  if (status != 0) ir::fail<DeviceError>("NVRTC failed: {}", loaded<NvrtcApi>().nvrtcGetErrorString(status));
}

}  // namespace

Compiled compile(std::string_view source, int architecture) {
  const auto& api = loaded<NvrtcApi>();
  const std::string whole = std::string(cuda_prelude()).append(source);
  _nvrtcProgram* handle = nullptr;
  check_nvrtc(api.nvrtcCreateProgram(&handle, whole.c_str(), "weft.cu", 0, nullptr, nullptr));
  const std::unique_ptr<_nvrtcProgram*, int (*)(_nvrtcProgram**)> owner(&handle, api.nvrtcDestroyProgram);
  const auto fetch = [&](auto* get_size, auto* get) {
    std::size_t bytes = 0;
    check_nvrtc(get_size(handle, &bytes));
    std::string text(bytes, '\0');
    check_nvrtc(get(handle, text.data()));
    return text;
  };
  const auto fetch_text = [&](auto* get_size, auto* get) {
    const std::string text = fetch(get_size, get);
    return text.substr(0, text.find('\0'));
  };

  // The graph has already fused the multiplies that may be.
  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  const std::array options{target.c_str(), "--fmad=false", "--disable-warnings"};
  if (const int status = api.nvrtcCompileProgram(handle, options.size(), options.data()); status != 0) {
    ir::fail<DeviceError>("NVRTC {} failed for sm_{}: {}\n{}", nvrtc_version(), architecture,
                          api.nvrtcGetErrorString(status),
                          fetch_text(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog));
  }
  return {fetch(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN), fetch_text(api.nvrtcGetPTXSize, api.nvrtcGetPTX)};
}

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  check_nvrtc(loaded<NvrtcApi>().nvrtcVersion(&major, &minor));
  return fmt::format("{}.{}", major, minor);
}

}  // namespace weft::gpu::cuda
