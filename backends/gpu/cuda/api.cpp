#include "backends/gpu/cuda/api.h"

#include <cstdlib>

namespace weft::gpu::cuda {

SharedLibrary open_toolkit_library(std::string what, std::initializer_list<std::string> files) {
  const char* variable = std::getenv("CUDA_HOME");
  const std::string home = variable != nullptr && *variable != '\0' ? variable : "/usr/local/cuda";
  return {std::move(what), files, {home + "/lib64", home + "/lib"}};
}

}  // namespace weft::gpu::cuda
