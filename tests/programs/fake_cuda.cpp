// Stands in for the NVIDIA driver, cuBLAS and cuDNN, with host memory. It refuses what their manuals forbid
// and computes the libraries' results, but runs no kernel. The toolkit's headers fix each function's type.
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <elf.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <string>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,*-owning-memory,performance-no-int-to-ptr)
struct CUctx_st {
  int major;
};
struct CUstream_st {
  CUcontext context;
};
struct CUmod_st {
  CUcontext context;
  std::string cubin;
};
struct cublasContext {
  CUstream stream = nullptr;
  bool tf32 = false;
};
struct cudnnContext {
  CUstream stream = nullptr;
};
struct cudnnTensorStruct {
  cudnnDataType_t type;
  std::array<int, 4> shape;
};
struct cudnnFilterStruct : cudnnTensorStruct {};
struct cudnnConvolutionStruct {
  std::array<int, 2> padding{}, stride{}, dilation{};
  int groups = 1;
  bool tf32 = true;
};

namespace {

constexpr std::size_t largest_allocation = 256 << 20;
constexpr std::size_t workspace_bytes = 1000;

std::array<CUctx_st, 2> contexts{{{8}, {9}}};
thread_local std::vector<CUcontext> context_stack;
auto& allocations = *new std::map<CUdeviceptr, std::vector<std::byte>>;

bool is_current(CUstream stream) {
  return stream != nullptr && !context_stack.empty() && context_stack.back() == stream->context;
}

bool is_allocated(CUdeviceptr first, std::size_t bytes) {
  const auto after = allocations.upper_bound(first);
  if (after == allocations.begin()) return false;
  const auto& [start, memory] = *std::prev(after);
  return first + bytes <= start + memory.size();
}

CUresult verdict(bool is_allowed) { return is_allowed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

CUresult transfer(void* to, const void* from, std::size_t bytes, CUstream stream,
                  std::initializer_list<CUdeviceptr> on_device) {
  const bool is_allowed = is_current(stream) && std::ranges::all_of(on_device, [&](CUdeviceptr first) {
                            return is_allocated(first, bytes);
                          });
  if (is_allowed) std::memcpy(to, from, bytes);
  return verdict(is_allowed);
}

void* host(CUdeviceptr pointer) { return std::bit_cast<void*>(pointer); }

float factor(float x, bool tf32) {
  return tf32 ? std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) >> 13 << 13) : x;
}
double factor(double x, bool /*tf32*/) { return x; }

template <class Real>
cublasStatus_t gemm(cublasHandle_t handle, bool turn_a, bool turn_b, int64_t m, int64_t n, int64_t k,
                    Real alpha, const Real* a, int64_t lda, int64_t step_a, const Real* b, int64_t ldb,
                    int64_t step_b, Real beta, Real* c, int64_t ldc, int64_t step_c, int64_t batch) {
  if (!is_current(handle->stream) || lda < (turn_a ? k : m) || ldb < (turn_b ? n : k) || ldc < m || beta != 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  for (int64_t at = 0; at < batch * n * m; ++at) {
    const int64_t i = at % m;
    const int64_t j = at / m % n;
    const int64_t item = at / m / n;
    Real total = 0;
    for (int64_t l = 0; l < k; ++l)
      total += factor(a[item * step_a + (turn_a ? l + i * lda : i + l * lda)], handle->tf32) *
               factor(b[item * step_b + (turn_b ? j + l * ldb : l + j * ldb)], handle->tf32);
    c[item * step_c + i + j * ldc] = alpha * total;
  }
  return CUBLAS_STATUS_SUCCESS;
}

template <class Real>
void convolve(const void* alpha, const cudnnTensorStruct& x, const void* images, const cudnnTensorStruct& w,
              const void* filters, const cudnnConvolutionStruct& how, const cudnnTensorStruct& y,
              void* results) {
  const auto [batch, outputs, down, across] = y.shape;
  const auto [all_outputs, inputs, rows, columns] = w.shape;
  for (int at = 0; at < batch * outputs * down * across; ++at) {
    const int output = at / (down * across) % outputs;
    Real total = 0;
    for (int tap = 0; tap < inputs * rows * columns; ++tap) {
      const int channel = output / (all_outputs / how.groups) * inputs + tap / (rows * columns);
      const int row =
          at / across % down * how.stride[0] - how.padding[0] + tap / columns % rows * how.dilation[0];
      const int column = at % across * how.stride[1] - how.padding[1] + tap % columns * how.dilation[1];
      if (row < 0 || row >= x.shape[2] || column < 0 || column >= x.shape[3]) continue;
      const int pixel =
          ((at / (outputs * down * across) * x.shape[1] + channel) * x.shape[2] + row) * x.shape[3] + column;
      total += factor(static_cast<const Real*>(images)[pixel], how.tf32) *
               factor(static_cast<const Real*>(filters)[output * inputs * rows * columns + tap], how.tf32);
    }
    static_cast<Real*>(results)[at] = *static_cast<const Real*>(alpha) * total;
  }
}

cudnnStatus_t cudnn_verdict(bool is_allowed) {
  return is_allowed ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

template <class Object>
cudnnStatus_t make(Object** object) {
  *object = new Object{};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t destroy(auto* object) {
  delete object;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

// clang-format off
CUresult cuInit(unsigned flags) { return verdict(flags == 0); }
CUresult cuDriverGetVersion(int* version) { *version = CUDA_VERSION; return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult /*error*/, const char** text) { *text = "the fake refuses this"; return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { *count = contexts.size(); return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int index) { *device = index; return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int room, CUdevice /*device*/) { std::strncpy(name, "fake", room); return CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) { *bytes = 16 * largest_allocation; return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) { *context = &contexts.at(device); return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) { context_stack.push_back(context); return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* context) { *context = context_stack.back(); context_stack.pop_back(); return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext* context) { *context = context_stack.empty() ? nullptr : context_stack.back(); return CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) { *stream = new CUstream_st; return cuCtxGetCurrent(&(*stream)->context); }
CUresult cuStreamDestroy(CUstream stream) { delete stream; return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream stream) { return verdict(is_current(stream)); }
CUresult cuMemFree(CUdeviceptr pointer) { return verdict(allocations.erase(pointer) == 1); }
// NVRTC asks for this, for a cache of its own.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*which*/) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuModuleUnload(CUmodule module) { delete module; return CUDA_SUCCESS; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) { *handle = new cublasContext; return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasDestroy(cublasHandle_t handle) { delete handle; return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) { handle->stream = stream; return CUBLAS_STATUS_SUCCESS; }
const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "the fake refuses this"; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) { return make(handle); }
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return destroy(handle); }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) { handle->stream = stream; return CUDNN_STATUS_SUCCESS; }
const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "the fake refuses this"; }
cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* made) { return make(made); }
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t made) { return destroy(made); }
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* made) { return make(made); }
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t made) { return destroy(made); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* made) { return make(made); }
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t made) { return destroy(made); }
// clang-format on

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? contexts.at(device).major
           : which == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK  ? 1024
                                                                 : 0;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* pointer, std::size_t bytes) {
  if (context_stack.empty() || bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (bytes > largest_allocation) return CUDA_ERROR_OUT_OF_MEMORY;
  std::vector<std::byte> memory(bytes);
  *pointer = std::bit_cast<CUdeviceptr>(memory.data());
  allocations[*pointer] = std::move(memory);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return transfer(host(to), from, bytes, stream, {to});
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return transfer(to, host(from), bytes, stream, {from});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return transfer(host(to), host(from), bytes, stream, {to, from});
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
  return transfer(host(to), std::vector(bytes, value).data(), bytes, stream, {to});
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  if (context_stack.empty() || header.e_machine != EM_CUDA) return CUDA_ERROR_INVALID_IMAGE;
  // Newer cubins keep their architecture in the second byte of the flags.
  const unsigned architecture = 10 * context_stack.back()->major;
  if ((header.e_flags & 0xff) != architecture && (header.e_flags >> 8 & 0xff) != architecture)
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  *module = new CUmod_st{context_stack.back(), {static_cast<const char*>(image), header.e_shoff}};
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = reinterpret_cast<CUfunction>(module);
  return module->cubin.find(std::string(".text.") + name + '\0') != std::string::npos ? CUDA_SUCCESS
                                                                                      : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned /*y*/, unsigned /*z*/,
                        unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/,
                        CUstream stream, void** parameters, void** /*extra*/) {
  return verdict(is_current(stream) && reinterpret_cast<CUmodule>(function)->context == stream->context &&
                 groups > 0 && threads > 0 && threads <= 1024 && parameters != nullptr);
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->tf32 = mode == CUBLAS_TF32_TENSOR_OP_MATH;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t form_a,
                                            cublasOperation_t form_b, int64_t m, int64_t n, int64_t k,
                                            const float* alpha, const float* a, int64_t lda, long long step_a,
                                            const float* b, int64_t ldb, long long step_b, const float* beta,
                                            float* c, int64_t ldc, long long step_c, int64_t batch) {
  return gemm(handle, form_a == CUBLAS_OP_T, form_b == CUBLAS_OP_T, m, n, k, *alpha, a, lda, step_a, b, ldb,
              step_b, *beta, c, ldc, step_c, batch);
}

cublasStatus_t cublasDgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t form_a,
                                            cublasOperation_t form_b, int64_t m, int64_t n, int64_t k,
                                            const double* alpha, const double* a, int64_t lda,
                                            long long step_a, const double* b, int64_t ldb, long long step_b,
                                            const double* beta, double* c, int64_t ldc, long long step_c,
                                            int64_t batch) {
  return gemm(handle, form_a == CUBLAS_OP_T, form_b == CUBLAS_OP_T, m, n, k, *alpha, a, lda, step_a, b, ldb,
              step_b, *beta, c, ldc, step_c, batch);
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t x, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  *x = {type, {n, c, h, w}};
  return cudnn_verdict(format == CUDNN_TENSOR_NCHW && std::ranges::min(x->shape) > 0);
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t x, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  return cudnnSetTensor4dDescriptor(x, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t how, int pad_h, int pad_w, int u,
                                              int v, int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t mode, cudnnDataType_t /*type*/) {
  *how = {{pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}};
  return cudnn_verdict(mode == CUDNN_CROSS_CORRELATION);
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t how, int groups) {
  how->groups = groups;
  return cudnn_verdict(groups > 0);
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t how, cudnnMathType_t math) {
  how->tf32 = math != CUDNN_FMA_MATH;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t /*x*/,
                                                      cudnnFilterDescriptor_t /*w*/,
                                                      cudnnConvolutionDescriptor_t how,
                                                      cudnnTensorDescriptor_t /*y*/,
                                                      cudnnConvolutionFwdAlgo_t algorithm,
                                                      std::size_t* bytes) {
  *bytes = workspace_bytes;
  return algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM || how->dilation == std::array{1, 1}
             ? CUDNN_STATUS_SUCCESS
             : CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x,
                                      const void* images, cudnnFilterDescriptor_t w, const void* filters,
                                      cudnnConvolutionDescriptor_t how, cudnnConvolutionFwdAlgo_t algorithm,
                                      void* workspace, std::size_t bytes, const void* /*beta*/,
                                      cudnnTensorDescriptor_t y, void* results) {
  std::size_t needed = 0;
  if (cudnnGetConvolutionForwardWorkspaceSize(handle, x, w, how, y, algorithm, &needed) !=
          CUDNN_STATUS_SUCCESS ||
      !is_current(handle->stream) || bytes < needed ||
      !is_allocated(std::bit_cast<CUdeviceptr>(workspace), bytes) || x->shape[1] != w->shape[1] * how->groups)
    return CUDNN_STATUS_BAD_PARAM;
  (x->type == CUDNN_DATA_FLOAT ? convolve<float> : convolve<double>)(alpha, *x, images, *w, filters, *how, *y,
                                                                     results);
  return CUDNN_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,*-owning-memory,performance-no-int-to-ptr)
