#include "backends/gpu/cuda/cudnn.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "backends/elements_in.h"
#include "ir/diagnostics.h"
#include "jit/runtime/precision.h"

namespace weft::gpu::cuda {
namespace {

// cuDNN indexes a tensor with an int.
constexpr std::int64_t most_cudnn_elements = std::numeric_limits<int>::max();

void check_cudnn(int status) {
  if (status == CudnnApi::CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
      status == CudnnApi::CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
    ir::fail<LimitError>("the CUDA device is out of memory, in cuDNN");
  if (status != 0) ir::fail<DeviceError>("cuDNN failed: {}", loaded<CudnnApi>().cudnnGetErrorString(status));
}

template <class Object>
std::unique_ptr<Object, int (*)(Object*)> make_owned(int (*create)(Object**), int (*destroy)(Object*)) {
  Object* made = nullptr;
  check_cudnn(create(&made));
  return {made, destroy};
}

int to_int(std::int64_t number) { return static_cast<int>(number); }

}  // namespace

class Cudnn::Convolution final : public jit::LibraryOp {
 public:
  Convolution(Cudnn& library, const ir::ConvLayout& layout, DType dtype, Allocate allocate)
      : library_(library),
        api_(library.api_),
        layout_(layout),
        dtype_(dtype),
        allocate_(std::move(allocate)) {}

  [[nodiscard]] std::string name() const override { return "cuDNN convolution"; }

  void run(jit::LibraryTensors operands, jit::LibraryTensors results) const override {
    const jit::LibraryTensor& result = results.front();
    const jit::LibraryTensor& images = operands[0];
    const jit::LibraryTensor& filters = operands[1];
    if (elements_in(result.shape) == 0) return;
    const Context::Current current(library_.context_);
    if (elements_in(images.shape) == 0 || elements_in(filters.shape) == 0) {
      const std::int64_t bytes = elements_in(result.shape) * ir::byte_width(dtype_);
      return check(
          loaded<DriverApi>().cuMemsetD8Async(to_pointer(result.first), 0, bytes, library_.context_.stream()),
          "cuMemsetD8Async");
    }
    const std::int64_t largest_image =
        std::max(elements_in(images.shape.subspan(1)), elements_in(result.shape.subspan(1)));
    if (std::max(largest_image, elements_in(filters.shape)) > most_cudnn_elements)
      ir::fail<LimitError>("cuDNN cannot convolve an image or filters of more than 2^31 elements");
    const std::int64_t together = most_cudnn_elements / largest_image;
    for (std::int64_t first = 0; first < images.shape[0]; first += together)
      run_part(images, filters, result, first, std::min(together, images.shape[0] - first));
  }

 private:
  [[nodiscard]] int data_type() const {
    return dtype_ == f32 ? CudnnApi::CUDNN_DATA_FLOAT : CudnnApi::CUDNN_DATA_DOUBLE;
  }

  [[nodiscard]] auto describe_images(std::span<const std::int64_t> shape, std::int64_t count) const {
    auto made = make_owned(api_.cudnnCreateTensorDescriptor, api_.cudnnDestroyTensorDescriptor);
    check_cudnn(api_.cudnnSetTensor4dDescriptor(made.get(), CudnnApi::CUDNN_TENSOR_NCHW, data_type(),
                                                to_int(count), to_int(shape[1]), to_int(shape[2]),
                                                to_int(shape[3])));
    return made;
  }

  [[nodiscard]] auto describe_filters(std::span<const std::int64_t> shape) const {
    auto made = make_owned(api_.cudnnCreateFilterDescriptor, api_.cudnnDestroyFilterDescriptor);
    check_cudnn(api_.cudnnSetFilter4dDescriptor(made.get(), data_type(), CudnnApi::CUDNN_TENSOR_NCHW,
                                                to_int(shape[0]), to_int(shape[1]), to_int(shape[2]),
                                                to_int(shape[3])));
    return made;
  }

  // By default cuDNN would round to TF32.
  [[nodiscard]] auto describe_slides() const {
    auto made = make_owned(api_.cudnnCreateConvolutionDescriptor, api_.cudnnDestroyConvolutionDescriptor);
    const auto& [down, across] = layout_.slides;
    check_cudnn(api_.cudnnSetConvolution2dDescriptor(
        made.get(), to_int(down.padding), to_int(across.padding), to_int(down.stride), to_int(across.stride),
        to_int(down.dilation), to_int(across.dilation), CudnnApi::CUDNN_CROSS_CORRELATION, data_type()));
    check_cudnn(api_.cudnnSetConvolutionGroupCount(made.get(), to_int(layout_.groups)));
    const bool forbids_tf32 = dtype_ == f32 && !jit::allows_tf32();
    check_cudnn(api_.cudnnSetConvolutionMathType(
        made.get(), forbids_tf32 ? CudnnApi::CUDNN_FMA_MATH : CudnnApi::CUDNN_DEFAULT_MATH));
    return made;
  }

  // Both algorithms are plain sums of products, and repeatable. Only the second takes every shape.
  void run_part(const jit::LibraryTensor& images, const jit::LibraryTensor& filters,
                const jit::LibraryTensor& result, std::int64_t first, std::int64_t count) const {
    const auto x = describe_images(images.shape, count);
    const auto w = describe_filters(filters.shape);
    const auto y = describe_images(result.shape, count);
    const auto slides = describe_slides();
    const auto start = [&](const jit::LibraryTensor& all) {
      return to_elements({all.first.buffer, all.first.offset + first * elements_in(all.shape.subspan(1)) *
                                                                   ir::byte_width(dtype_)});
    };

    const std::lock_guard lock(library_.mutex_);
    int algorithm = CudnnApi::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    std::size_t bytes = 0;
    const auto measure = [&] {
      return api_.cudnnGetConvolutionForwardWorkspaceSize(library_.handle(), x.get(), w.get(), slides.get(),
                                                          y.get(), algorithm, &bytes);
    };
    if (measure() != 0) {
      algorithm = CudnnApi::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
      check_cudnn(measure());
    }
    const jit::Buffer workspace = allocate_(static_cast<std::int64_t>(bytes));
    const auto forward = [&](auto one, auto zero) {
      check_cudnn(api_.cudnnConvolutionForward(library_.handle(), &one, x.get(), start(images), w.get(),
                                               to_elements(filters.first), slides.get(), algorithm,
                                               workspace.memory.get(), bytes, &zero, y.get(), start(result)));
    };
    dtype_ == f32 ? forward(1.F, 0.F) : forward(1.0, 0.0);
  }

  Cudnn& library_;
  const CudnnApi& api_;
  ir::ConvLayout layout_;
  DType dtype_;
  Allocate allocate_;
};

std::shared_ptr<const jit::LibraryOp> Cudnn::convolution(const ir::ConvLayout& layout, DType dtype,
                                                         Allocate allocate) {
  return std::make_shared<const Convolution>(*this, layout, dtype, std::move(allocate));
}

cudnnContext* Cudnn::handle() {
  if (!handle_) {
    auto made = make_owned(api_.cudnnCreate, api_.cudnnDestroy);
    check_cudnn(api_.cudnnSetStream(made.get(), context_.stream()));
    handle_ = std::move(made);
  }
  return handle_.get();
}

}  // namespace weft::gpu::cuda
