#include "backends/gpu/cuda/api.h"

#include <fmt/core.h>

#include <cstdlib>

namespace weft::gpu::cuda {

jit::SharedLibrary open_toolkit_library(std::string what, const std::vector<std::string>& files) {
  const char* variable = std::getenv("CUDA_HOME");
  const std::string home = variable != nullptr && *variable != '\0' ? variable : "/usr/local/cuda";
  return {std::move(what), files, {home + "/lib64", home + "/lib"}};
}

std::vector<std::string> usable_versions(const std::string& library) {
  int version = 0;
  loaded<DriverApi>().cuDriverGetVersion(&version);
  if (version < 13'000) return {library + ".so.12"};
  return {library + ".so.13", library + ".so.12"};
}

// It asks the system's loader for its built-in functions, which may not know the toolkit's folder.
NvrtcApi::NvrtcApi() {
  int major = 0;
  int minor = 0;
  nvrtcVersion(&major, &minor);
  library.open_sibling(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
}

}  // namespace weft::gpu::cuda
