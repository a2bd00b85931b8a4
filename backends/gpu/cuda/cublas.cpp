#include "backends/gpu/cuda/cublas.h"

#include "ir/diagnostics.h"
#include "jit/runtime/precision.h"

namespace weft::gpu::cuda {
namespace {

class Cublas final : public Blas {
 public:
  explicit Cublas(const Context& context) : context_(context) {}

  [[nodiscard]] std::string name() const override { return "cuBLAS"; }

  void run(const Gemm& gemm) override {
    const Context::Current current(context_);
    const std::lock_guard lock(mutex_);
    if (!handle_) open();
    require(api_.cublasSetMathMode(handle_.get(), jit::allows_tf32() ? CublasApi::CUBLAS_TF32_TENSOR_OP_MATH
                                                                     : CublasApi::CUBLAS_DEFAULT_MATH));
    gemm.dtype == f32 ? run<float>(gemm, api_.cublasSgemmStridedBatched_64)
                      : run<double>(gemm, api_.cublasDgemmStridedBatched_64);
  }

 private:
  using Handle = std::unique_ptr<cublasContext, int (*)(cublasContext*)>;

  // On first use, since it takes device memory, and a failure for want of that is no reason to do without.
  void open() {
    cublasContext* made = nullptr;
    require(api_.cublasCreate_v2(&made));
    Handle handle(made, api_.cublasDestroy_v2);
    require(api_.cublasSetStream_v2(made, context_.stream()));
    handle_ = std::move(handle);
  }

  template <class Real>
  void run(const Gemm& gemm, GemmStridedBatched<Real>* function) const {
    const auto& [dtype, rows, columns, depth, batch, a, b, c] = gemm;
    const auto form = [](const Gemm::Matrices& x) {
      return x.transposed ? CublasApi::CUBLAS_OP_T : CublasApi::CUBLAS_OP_N;
    };
    const Real one = 1;
    const Real zero = 0;
    require(function(handle_.get(), form(a), form(b), rows, columns, depth, &one, to_elements<Real>(a.first),
                     a.leading, a.batch_stride, to_elements<Real>(b.first), b.leading, b.batch_stride, &zero,
                     to_elements<Real>(c.first), c.leading, c.batch_stride, batch));
  }

  void require(int status) const {
    if (status == CublasApi::CUBLAS_STATUS_ALLOC_FAILED)
      ir::fail<LimitError>("the CUDA device is out of memory, in cuBLAS");
    if (status != 0) ir::fail<DeviceError>("cuBLAS failed: {}", api_.cublasGetStatusString(status));
  }

  const CublasApi& api_ = loaded<CublasApi>();
  const Context& context_;
  std::mutex mutex_;
  Handle handle_{nullptr, nullptr};
};

}  // namespace

std::unique_ptr<Blas> load_cublas(const Context& context) { return std::make_unique<Cublas>(context); }

}  // namespace weft::gpu::cuda
