#pragma once

#include <string>
#include <string_view>

namespace weft::gpu::cuda {

/// Kernels for one architecture.
struct Compiled {
  std::string cubin;  ///< A driver refuses PTX that is newer than itself, but takes this.
  std::string ptx;
};

/// Compiles `source`, after the prelude, for an `architecture` such as 90. It needs no GPU. Throws
/// DeviceError.
Compiled compile(std::string_view source, int architecture);

/// Such as "13.0".
std::string nvrtc_version();

}  // namespace weft::gpu::cuda
