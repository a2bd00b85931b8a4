#include "backends/gpu/opencl/driver.h"

#include <algorithm>

#include "backends/gpu/opencl/clblast.h"
#include "backends/gpu/source/dialect.h"
#include "ir/diagnostics.h"

namespace weft::gpu::opencl {
namespace {

// `get` takes the last three arguments of a clGet...Info.
std::string text_from(const auto& get) {
  std::size_t bytes = 0;
  check(get(0, nullptr, &bytes), "a query");
  std::string text(bytes, '\0');
  check(get(bytes, text.data(), nullptr), "a query");
  return text.substr(0, text.find('\0'));
}

std::string device_text(cl_device_id device, cl_device_info what) {
  return text_from([&](std::size_t bytes, void* to, std::size_t* needed) {
    return api().clGetDeviceInfo(device, what, bytes, to, needed);
  });
}

template <class T>
T device_value(cl_device_id device, cl_device_info what) {
  T value{};
  check(api().clGetDeviceInfo(device, what, sizeof(T), &value, nullptr), "clGetDeviceInfo");
  return value;
}

// A platform that fails to answer has no devices.
std::vector<cl_device_id> all_devices() {
  cl_uint count = 0;
  api().clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) check(api().clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS || count == 0)
      continue;
    devices.resize(devices.size() + count);
    check(
        api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, &devices[devices.size() - count], nullptr),
        "clGetDeviceIDs");
  }
  std::ranges::stable_partition(devices, [](cl_device_id device) {
    return (device_value<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  });
  return devices;
}

DeviceFacts facts_of(cl_device_id device, int index) {
  const std::string extensions = device_text(device, CL_DEVICE_EXTENSIONS);
  return {.name = fmt::format("opencl:{}", index),
          .properties = {{"device", device_text(device, CL_DEVICE_NAME)},
                         {"version", device_text(device, CL_DEVICE_VERSION)},
                         {"driver", device_text(device, CL_DRIVER_VERSION)}},
          .memory_bytes = device_value<std::int64_t>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
          .largest_buffer = device_value<std::int64_t>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          .group_threads = device_value<std::int64_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
          .has_f64 = extensions.find("cl_khr_fp64") != std::string::npos,
          .has_wide_atomics = extensions.find("cl_khr_int64_base_atomics") != std::string::npos};
}

// Calls a function that returns an object and leaves its status in a last argument.
template <class Handle, class... Parameters, class... Arguments>
Owned<Handle> create(std::string_view call, Handle (*make)(Parameters...), cl_int (*release)(Handle),
                     Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> made(make(arguments..., &status), release);
  check(status, call);
  return made;
}

const void* address_of(const Parameter& parameter) {
  return std::visit([](const auto& value) { return static_cast<const void*>(&value); }, parameter);
}

class ClModule final : public Module {
 public:
  ClModule(Owned<cl_program> program, std::span<const std::string> entries, cl_command_queue queue)
      : program_(std::move(program)), queue_(queue) {
    for (const std::string& entry : entries)
      kernels_.push_back(create("clCreateKernel", api().clCreateKernel, api().clReleaseKernel, program_.get(),
                                entry.c_str()));
  }

  void launch(std::size_t entry, std::int64_t groups, int threads,
              std::span<const Parameter> parameters) const override {
    cl_kernel kernel = kernels_[entry].get();
    const std::size_t local = threads;
    const std::size_t global = groups * local;
    const std::lock_guard lock(arguments_);
    for (cl_uint i = 0; i < parameters.size(); ++i)
      check(api().clSetKernelArg(kernel, i, sizeof(std::int64_t), address_of(parameters[i])),
            "clSetKernelArg");
    check(api().clEnqueueNDRangeKernel(queue_, kernel, 1, nullptr, &global, &local, 0, nullptr, nullptr),
          "clEnqueueNDRangeKernel");
    check(api().clFlush(queue_), "clFlush");  // Otherwise it might not start before the next wait.
  }

  [[nodiscard]] std::string binary() const override {
    std::size_t bytes = 0;
    check(api().clGetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, nullptr),
          "clGetProgramInfo");
    std::string binary(bytes, '\0');
    std::array places{binary.data()};
    check(api().clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof places,
                                 static_cast<void*>(places.data()), nullptr),
          "clGetProgramInfo");
    return binary;
  }

 private:
  Owned<cl_program> program_;
  cl_command_queue queue_;
  std::vector<Owned<cl_kernel>> kernels_;
  mutable std::mutex arguments_;  // They belong to the kernel, and not to the launch.
};

class ClDriver final : public Driver {
 public:
  ClDriver(cl_device_id device, int index)
      : device_(device),
        facts_(facts_of(device, index)),
        context_(create("clCreateContext", api().clCreateContext, api().clReleaseContext, nullptr, 1U,
                        &device_, nullptr, nullptr)),
        queue_(create("clCreateCommandQueue", api().clCreateCommandQueue, api().clReleaseCommandQueue,
                      context_.get(), device_, 0U)) {
    if ((device_value<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
         CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0)
      options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
  }

  [[nodiscard]] const DeviceFacts& facts() const override { return facts_; }

  [[nodiscard]] std::byte* allocate(std::int64_t bytes) override {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = api().clCreateBuffer(context_.get(), CL_MEM_READ_WRITE, bytes, nullptr, &status);
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
        status == CL_OUT_OF_HOST_MEMORY)
      return nullptr;
    check(status, "clCreateBuffer");
    return reinterpret_cast<std::byte*>(buffer);
  }

  void release(std::byte* buffer) noexcept override { api().clReleaseMemObject(to_buffer(buffer)); }

  void write(jit::Address to, const std::byte* from, std::int64_t bytes) override {
    check(api().clEnqueueWriteBuffer(queue_.get(), to_buffer(to.buffer), CL_FALSE, to.offset, bytes, from, 0,
                                     nullptr, nullptr),
          "clEnqueueWriteBuffer");
  }

  void read(std::byte* to, jit::Address from, std::int64_t bytes) override {
    check(api().clEnqueueReadBuffer(queue_.get(), to_buffer(from.buffer), CL_TRUE, from.offset, bytes, to, 0,
                                    nullptr, nullptr),
          "clEnqueueReadBuffer");
  }

  void copy(jit::Address to, jit::Address from, std::int64_t bytes) override {
    check(api().clEnqueueCopyBuffer(queue_.get(), to_buffer(from.buffer), to_buffer(to.buffer), from.offset,
                                    to.offset, bytes, 0, nullptr, nullptr),
          "clEnqueueCopyBuffer");
  }

  void clear(jit::Address first, std::int64_t bytes) override {
    constexpr cl_uchar zero = 0;
    check(api().clEnqueueFillBuffer(queue_.get(), to_buffer(first.buffer), &zero, 1, first.offset, bytes, 0,
                                    nullptr, nullptr),
          "clEnqueueFillBuffer");
  }

  void wait() override { check(api().clFinish(queue_.get()), "clFinish"); }

  [[nodiscard]] std::string_view prelude() const override { return opencl_prelude(); }

  [[nodiscard]] std::unique_ptr<Module> build(std::string_view source,
                                              std::span<const std::string> entries) override {
    const std::string whole = std::string(prelude()).append(source);
    const char* text = whole.c_str();
    Owned<cl_program> program = create("clCreateProgramWithSource", api().clCreateProgramWithSource,
                                       api().clReleaseProgram, context_.get(), 1U, &text, nullptr);
    if (!compile(program.get())) {
      ir::fail<DeviceError>("the compiler of {} failed:\n{}", facts_.name,
                            text_from([&](std::size_t bytes, void* to, std::size_t* needed) {
                              return api().clGetProgramBuildInfo(program.get(), device_, CL_PROGRAM_BUILD_LOG,
                                                                 bytes, to, needed);
                            }));
    }
    return std::make_unique<ClModule>(std::move(program), entries, queue_.get());
  }

  [[nodiscard]] std::unique_ptr<Module> load(std::string_view binary,
                                             std::span<const std::string> entries) override {
    const std::size_t length = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    Owned<cl_program> program(
        api().clCreateProgramWithBinary(context_.get(), 1, &device_, &length, &bytes, nullptr, nullptr),
        api().clReleaseProgram);
    if (!program || !compile(program.get())) return nullptr;
    return std::make_unique<ClModule>(std::move(program), entries, queue_.get());
  }

  [[nodiscard]] std::string assembly(std::string_view /*source*/) override {
    return "// OpenCL has no way to show machine code.\n";
  }

  [[nodiscard]] jit::Backend::Properties libraries() override {
    std::ignore = blas();
    return {{"matmul", blas_.describe("CLBlast")}};
  }

  [[nodiscard]] Blas* blas() override {
    return blas_.get([this] { return load_clblast(queue_.get()); });
  }

 private:
  bool compile(cl_program program) const {
    return api().clBuildProgram(program, 1, &device_, options_.c_str(), nullptr, nullptr) == CL_SUCCESS;
  }

  cl_device_id device_;
  DeviceFacts facts_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  std::string options_ = "-cl-std=CL1.2 -w";
  Optional<Blas> blas_;
};

}  // namespace

std::unique_ptr<Driver> open_device(int index) {
  const std::vector<cl_device_id> devices = all_devices();
  if (devices.empty())
    ir::fail<DeviceError>("the OpenCL loader finds no device: install a GPU's OpenCL driver, or PoCL");
  if (index >= std::ssize(devices))
    ir::fail<DeviceError>("there is no device \"opencl:{}\"; the last is opencl:{}", index,
                          devices.size() - 1);
  return std::make_unique<ClDriver>(devices[index], index);
}

}  // namespace weft::gpu::opencl
