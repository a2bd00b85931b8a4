#include "backends/gpu/cuda/driver.h"

#include <array>
#include <bit>

#include "backends/gpu/cuda/cublas.h"
#include "backends/gpu/cuda/cudnn.h"
#include "backends/gpu/cuda/nvrtc.h"
#include "backends/gpu/source/dialect.h"
#include "ir/diagnostics.h"

namespace weft::gpu::cuda {
namespace {

const DriverApi& cu() { return loaded<DriverApi>(); }

int attribute(int device, int which) {
  int value = 0;
  check(cu().cuDeviceGetAttribute(&value, which, device), "cuDeviceGetAttribute");
  return value;
}

int architecture_of(int device) {
  return 10 * attribute(device, DriverApi::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, DriverApi::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

DeviceFacts facts_of(int device, int index) {
  std::array<char, 256> name{};
  check(cu().cuDeviceGetName(name.data(), name.size() - 1, device), "cuDeviceGetName");
  std::size_t bytes = 0;
  check(cu().cuDeviceTotalMem_v2(&bytes, device), "cuDeviceTotalMem");
  int version = 0;
  check(cu().cuDriverGetVersion(&version), "cuDriverGetVersion");
  return {.name = fmt::format("cuda:{}", index),
          .properties = {{"device", name.data()},
                         {"architecture", fmt::format("sm_{}", architecture_of(device))},
                         {"driver", fmt::format("{}.{}", version / 1000, version % 1000 / 10)},
                         {"NVRTC", nvrtc_version()}},
          .memory_bytes = static_cast<std::int64_t>(bytes),
          .largest_buffer = static_cast<std::int64_t>(bytes),
          .group_threads = attribute(device, DriverApi::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)};
}

class CudaModule final : public Module {
 public:
  CudaModule(const Context& context, std::string cubin, std::span<const std::string> entries)
      : context_(context), cubin_(std::move(cubin)), module_(nullptr, Unload{&context}) {
    const Context::Current current(context_);
    CUmod_st* module = nullptr;
    check(cu().cuModuleLoadData(&module, cubin_.data()), "cuModuleLoadData");
    module_.reset(module);
    for (const std::string& entry : entries)
      check(cu().cuModuleGetFunction(&functions_.emplace_back(), module, entry.c_str()),
            "cuModuleGetFunction");
  }

  void launch(std::size_t entry, std::int64_t groups, int threads,
              std::span<const Parameter> parameters) const override {
    detail::SmallVector<Parameter, 64> values;
    values.append(parameters);
    detail::SmallVector<void*, 64> addresses;
    for (Parameter& value : values)
      addresses.push_back(std::visit([](auto& held) { return static_cast<void*>(&held); }, value));
    const Context::Current current(context_);
    check(cu().cuLaunchKernel(functions_[entry], static_cast<unsigned>(groups), 1, 1, threads, 1, 1, 0,
                              context_.stream(), addresses.begin(), nullptr),
          "cuLaunchKernel");
  }

  [[nodiscard]] std::string binary() const override { return cubin_; }

 private:
  struct Unload {
    const Context* context;
    void operator()(CUmod_st* module) const {
      const Context::Current current(*context);
      cu().cuStreamSynchronize(context->stream());
      cu().cuModuleUnload(module);
    }
  };

  const Context& context_;
  std::string cubin_;
  std::unique_ptr<CUmod_st, Unload> module_;
  std::vector<CUfunc_st*> functions_;
};

class CudaDriver final : public Driver {
 public:
  CudaDriver(int device, int index)
      : facts_(facts_of(device, index)), architecture_(architecture_of(device)), context_(device) {}

  [[nodiscard]] const DeviceFacts& facts() const override { return facts_; }

  [[nodiscard]] std::byte* allocate(std::int64_t bytes) override {
    const Context::Current current(context_);
    DevicePointer pointer = 0;
    const int status = cu().cuMemAlloc_v2(&pointer, bytes);
    if (status == DriverApi::CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(status, "cuMemAlloc");
    return std::bit_cast<std::byte*>(pointer);
  }

  void release(std::byte* buffer) noexcept override {
    const Context::Current current(context_);
    cu().cuStreamSynchronize(context_.stream());
    cu().cuMemFree_v2(to_pointer({buffer}));
  }

  void write(jit::Address to, const std::byte* from, std::int64_t bytes) override {
    on_stream("cuMemcpyHtoDAsync", cu().cuMemcpyHtoDAsync_v2, to_pointer(to), from, bytes);
  }

  void read(std::byte* to, jit::Address from, std::int64_t bytes) override {
    on_stream("cuMemcpyDtoHAsync", cu().cuMemcpyDtoHAsync_v2, to, to_pointer(from), bytes);
    wait();
  }

  void copy(jit::Address to, jit::Address from, std::int64_t bytes) override {
    on_stream("cuMemcpyDtoDAsync", cu().cuMemcpyDtoDAsync_v2, to_pointer(to), to_pointer(from), bytes);
  }
  void clear(jit::Address first, std::int64_t bytes) override {
    on_stream("cuMemsetD8Async", cu().cuMemsetD8Async, to_pointer(first), std::uint8_t{0}, bytes);
  }
  void wait() override { on_stream("cuStreamSynchronize", cu().cuStreamSynchronize); }

  [[nodiscard]] std::string_view prelude() const override { return cuda_prelude(); }

  [[nodiscard]] std::unique_ptr<Module> build(std::string_view source,
                                              std::span<const std::string> entries) override {
    return std::make_unique<CudaModule>(context_, compile(source, architecture_).cubin, entries);
  }

  [[nodiscard]] std::unique_ptr<Module> load(std::string_view binary,
                                             std::span<const std::string> entries) override {
    try {
      return std::make_unique<CudaModule>(context_, std::string(binary), entries);
    } catch (const DeviceError&) {
      return nullptr;
    }
  }

  [[nodiscard]] std::string assembly(std::string_view source) override {
    return compile(source, architecture_).ptx;
  }

  [[nodiscard]] jit::Backend::Properties libraries() override {
    std::ignore = blas();
    std::ignore = cudnn();
    return {{"matmul", blas_.describe("cuBLAS")}, {"convolution", cudnn_.describe("cuDNN")}};
  }

  [[nodiscard]] Blas* blas() override {
    return blas_.get([this] { return load_cublas(context_); });
  }

  [[nodiscard]] std::shared_ptr<const jit::LibraryOp> convolution(const ir::ConvLayout& layout, DType dtype,
                                                                  const Allocate& allocate) override {
    return cudnn() != nullptr ? cudnn()->convolution(layout, dtype, allocate) : nullptr;
  }

 private:
  Cudnn* cudnn() {
    return cudnn_.get([this] { return std::make_unique<Cudnn>(context_); });
  }

  template <class Function, class... Arguments>
  void on_stream(std::string_view name, Function* function, Arguments... arguments) const {
    const Context::Current current(context_);
    check(function(arguments..., context_.stream()), name);
  }

  DeviceFacts facts_;
  int architecture_;
  Context context_;
  Optional<Blas> blas_;
  Optional<Cudnn> cudnn_;
};

}  // namespace

std::unique_ptr<Driver> open_device(int index) {
  check(cu().cuInit(0), "cuInit");
  int count = 0;
  check(cu().cuDeviceGetCount(&count), "cuDeviceGetCount");
  if (index >= count)
    ir::fail<DeviceError>("there is no device \"cuda:{}\"; the driver has {} in all", index, count);
  int device = 0;
  check(cu().cuDeviceGet(&device, index), "cuDeviceGet");
  return std::make_unique<CudaDriver>(device, index);
}

}  // namespace weft::gpu::cuda
