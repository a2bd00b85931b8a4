#pragma once

#include <string>

#include "ir/size/size.h"

namespace weft::cpu {

/// A compiled kernel that is not loaded yet. Nothing in it depends on the process that made it.
struct ObjectCode {
  /// The name of the KernelFunction in every file.
  static constexpr const char* entry = "weft_kernel";

  std::string file;        ///< A relocatable object file.
  ir::Size scratch_bytes;  ///< See emit_kernel.

  /// The two together, as the disk cache keeps them.
  [[nodiscard]] std::string to_bytes() const;
  /// The inverse, for bytes that this build of weft made.
  static ObjectCode from_bytes(const std::string& bytes);
};

}  // namespace weft::cpu
