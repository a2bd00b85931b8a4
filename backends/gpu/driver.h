#pragma once

#include <functional>
#include <variant>

#include "ir/conv.h"
#include "jit/target/target.h"

// All that differs between CUDA and OpenCL. Each device has one queue, which all threads share, so memory
// that is freed on the host may be reused at once.
namespace weft::gpu {

/// What a driver knows of its device.
struct DeviceFacts {
  std::string name;                     ///< Such as "cuda:0".
  jit::Backend::Properties properties;  ///< They name all that its binaries depend on.
  std::int64_t memory_bytes = 0;
  std::int64_t largest_buffer = 0;
  std::int64_t group_threads = 0;
  bool has_f64 = true;
  bool has_wide_atomics = true;
};

/// An argument of a kernel: a buffer, which is an Address::buffer, or a number.
using Parameter = std::variant<std::byte*, std::int64_t>;

/// Kernels that were compiled together. Any thread may use it.
class Module {
 public:
  virtual ~Module() = default;
  /// Queues the kernel that was named at position `entry`.
  virtual void launch(std::size_t entry, std::int64_t groups, int threads,
                      std::span<const Parameter> parameters) const = 0;
  /// What Driver::load takes.
  [[nodiscard]] virtual std::string binary() const = 0;
};

/// A batch of products c = a b in a column-major BLAS. No extent is 0.
struct Gemm {
  /// All in elements.
  struct Matrices {
    jit::Address first;
    bool transposed = false;
    std::int64_t leading = 0;
    std::int64_t batch_stride = 0;
  };
  DType dtype = f32;
  std::int64_t rows = 0, columns = 0, depth = 0, batch = 0;
  Matrices a, b, c;
};

/// A library of matrix products in f32 and f64. Any thread may use it.
class Blas {
 public:
  virtual ~Blas() = default;
  /// What the plan's dump calls it.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Queues `gemm`.
  virtual void run(const Gemm& gemm) = 0;
};

/// Gives device memory. Throws LimitError.
using Allocate = std::function<jit::Buffer(std::int64_t bytes)>;

/// One device. Any thread may call it. It throws LimitError if memory runs out, and otherwise DeviceError.
class Driver {
 public:
  virtual ~Driver() = default;
  /// They never change.
  [[nodiscard]] virtual const DeviceFacts& facts() const = 0;

  /// A buffer, or null if there is no room. No `bytes` here or below is 0.
  [[nodiscard]] virtual std::byte* allocate(std::int64_t bytes) = 0;
  /// Frees one, once the queue is done with it.
  virtual void release(std::byte* buffer) noexcept = 0;
  /// Queues a copy from host memory, which must stay as it is until the next wait.
  virtual void write(jit::Address to, const std::byte* from, std::int64_t bytes) = 0;
  /// Copies to host memory, and so waits.
  virtual void read(std::byte* to, jit::Address from, std::int64_t bytes) = 0;
  /// Queues a copy.
  virtual void copy(jit::Address to, jit::Address from, std::int64_t bytes) = 0;
  /// Queues a fill with zeros.
  virtual void clear(jit::Address first, std::int64_t bytes) = 0;
  /// Waits for all that is queued.
  virtual void wait() = 0;

  /// What it puts before each source. See source/dialect.h.
  [[nodiscard]] virtual std::string_view prelude() const = 0;
  /// Compiles the kernels called `entries`.
  [[nodiscard]] virtual std::unique_ptr<Module> build(std::string_view source,
                                                      std::span<const std::string> entries) = 0;
  /// The same from a Module::binary; or null if the driver refuses that.
  [[nodiscard]] virtual std::unique_ptr<Module> load(std::string_view binary,
                                                     std::span<const std::string> entries) = 0;
  /// The lowest form of `source` that the driver shows.
  [[nodiscard]] virtual std::string assembly(std::string_view source) = 0;

  /// For each kind of op that a library may take, its name or why there is none. This loads them.
  [[nodiscard]] virtual jit::Backend::Properties libraries() = 0;
  /// Null if the library is not installed.
  [[nodiscard]] virtual Blas* blas() = 0;
  /// A library's convolution of f32 or f64, or null if none is installed.
  [[nodiscard]] virtual std::shared_ptr<const jit::LibraryOp> convolution(const ir::ConvLayout& /*layout*/,
                                                                          DType /*dtype*/,
                                                                          const Allocate& /*allocate*/) {
    return nullptr;
  }
};

}  // namespace weft::gpu
