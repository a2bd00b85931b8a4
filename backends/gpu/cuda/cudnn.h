#pragma once

#include "backends/gpu/cuda/context.h"
#include "backends/gpu/driver.h"

namespace weft::gpu::cuda {

/// cuDNN on one stream. Any thread may use it.
class Cudnn {
 public:
  /// `context` outlives it. Throws DeviceError if the library is not installed.
  explicit Cudnn(const Context& context) : context_(context) {}

  /// See Driver::convolution. This outlives the result.
  [[nodiscard]] std::shared_ptr<const jit::LibraryOp> convolution(const ir::ConvLayout& layout, DType dtype,
                                                                  Allocate allocate);

 private:
  class Convolution;

  cudnnContext* handle();

  const CudnnApi& api_ = loaded<CudnnApi>();
  const Context& context_;
  std::mutex mutex_;  // A handle serves one call at a time.
  std::unique_ptr<cudnnContext, int (*)(cudnnContext*)> handle_{nullptr, nullptr};
};

}  // namespace weft::gpu::cuda
