#pragma once

#include <array>

#include "jit/backend.h"
#include "jit/cache/kernels.h"
#include "jit/kernel/kernel.h"

namespace weft::jit {

/// A byte in a buffer of some device.
struct Address {
  std::byte* buffer = nullptr;  ///< Buffer::memory.
  std::int64_t offset = 0;
  friend bool operator==(const Address&, const Address&) = default;
};

/// What a kernel's Fail statement reports.
struct Failure {
  std::int64_t site = 0;
  std::array<std::int64_t, 3> details{};
};

/// Where kernels that run on after they are launched leave the first failure among them.
class FailureRecord {
 public:
  virtual ~FailureRecord() = default;
  /// Waits for them.
  [[nodiscard]] virtual std::optional<Failure> read() = 0;
};

/// One run of a kernel over its whole grid.
struct KernelCall {
  std::span<const Address> arguments;
  std::span<const std::int64_t> sizes;  ///< For Kernel::sizes.
  std::int64_t tiles = 0;
  double tile_cost = 0;  ///< Roughly the instructions in one tile, if there are several.
  FunctionRef<std::int64_t(std::size_t)> bytes_from;  ///< From an argument to the end of its buffer.
  FailureRecord* record = nullptr;  ///< From Target::open_record, unless no step of the run can fail.
  std::int64_t first_site = 0;      ///< Is added to each Fail::site.
};

/// A kernel as machine code, which any number of threads may run at once.
class CompiledKernel {
 public:
  virtual ~CompiledKernel() = default;
  /// Runs all tiles, and returns the failure of the first that fails; or queues them, and leaves a failure in
  /// the call's record.
  [[nodiscard]] virtual std::optional<Failure> run(const KernelCall& call) const = 0;
  /// The scratch that a run with these values for Kernel::sizes takes of a Confinement.
  [[nodiscard]] virtual std::int64_t scratch_bytes(std::span<const std::int64_t> sizes) const = 0;
};

/// A tensor as a library call sees it. Any extent may be 0.
struct LibraryTensor {
  Address first;
  std::span<const std::int64_t> shape;
  /// In elements, and arbitrary on an axis of size 1. The operands of a matmul have contiguous rows or
  /// columns; all else is dense and row-major.
  std::span<const std::int64_t> strides;
};

/// One op of a plan as a library runs it, for any sizes and on any number of threads at once.
class LibraryOp {
 public:
  virtual ~LibraryOp() = default;
  /// What the plan's dump calls it.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Fills `result`.
  virtual void run(std::span<const LibraryTensor> operands, const LibraryTensor& result) const = 0;
  /// The scratch that a run takes of a Confinement; or nothing if it allocates or locks even there.
  [[nodiscard]] virtual std::optional<std::int64_t> scratch_bytes(
      std::span<const LibraryTensor> /*operands*/) const {
    return std::nullopt;
  }
};

/// What the planner needs to know of a GPU, where a point of the grid is a group of threads, one for each
/// lane.
struct GpuLimits {
  int group_threads = 1;         ///< The most, a power of two.
  bool has_wide_atomics = true;  ///< For 64 bits.
  std::size_t most_outputs = 0;  ///< Of a kernel.
};

/// What the planner needs to know of a device.
struct Limits {
  int vector_bytes = 16;
  int vector_registers = 16;
  std::int64_t cache_bytes = 0;          ///< Of the last level, as one core sees it.
  std::int64_t least_parallel_cost = 0;  ///< In instructions: the least work that pays for a second thread.
  int cores = 1;  ///< Of the machine. A limit on threads does not change it, and so changes no plan.
  std::optional<GpuLimits> gpu{};

  /// Whether one kernel may have so many outputs.
  [[nodiscard]] bool allows_outputs(std::size_t count) const { return !gpu || count <= gpu->most_outputs; }
  /// least_parallel_cost in elements of f32 times the op table's costs.
  [[nodiscard]] std::int64_t least_parallel_work() const {
    return least_parallel_cost * lanes(sizeof(float));
  }
  /// How many elements of `bytes` each fill a register. Narrow types mostly widen to compute, so they get
  /// no more lanes than f32 does.
  [[nodiscard]] int lanes(std::int64_t bytes) const {
    return vector_bytes / static_cast<int>(bytes < 4 ? 4 : bytes);
  }
};

/// A backend that generates code. It supplies the pieces below; fusion, scheduling, the memory plan and the
/// kernel cache are the same for all such backends.
class Target : public Backend {
 public:
  [[nodiscard]] bool compiles() const final { return true; }
  [[nodiscard]] std::unique_ptr<Executable> prepare(Program program) final;
  [[nodiscard]] std::string list(Program program, Listing listing) final;

  /// The device's limits.
  [[nodiscard]] virtual Limits limits() const = 0;
  /// The library's form of a contraction, or null if it does not claim it, which leaves it to generated
  /// code; or of an Op::argsort, which it must claim. It must be cheap, and decide on the types alone.
  [[nodiscard]] virtual std::shared_ptr<const LibraryOp> claim(const ir::Operation& operation,
                                                               std::span<const ir::Type> operands) const = 0;

  /// Machine code for each of `kernels`. It counts in kernels_built those that a DiskCache did not have.
  [[nodiscard]] virtual std::vector<std::shared_ptr<const CompiledKernel>> compile(
      std::span<const kernel::Kernel* const> kernels) = 0;
  /// The kernel at Listing::code or Listing::assembly.
  [[nodiscard]] virtual std::string list_kernel(const kernel::Kernel& kernel, std::string_view name,
                                                Listing listing) = 0;

  /// Uninitialised device memory. Throws LimitError.
  [[nodiscard]] virtual Buffer allocate(std::int64_t bytes) = 0;
  /// Copies between ranges that do not overlap.
  virtual void copy(Address to, Address from, std::int64_t bytes) = 0;
  /// Reads a bool, once all that writes it has finished.
  [[nodiscard]] virtual bool is_true(Address flag) = 0;
  /// A record for one run; or null if kernels have finished when they return.
  [[nodiscard]] virtual std::unique_ptr<FailureRecord> open_record() { return nullptr; }

 private:
  std::vector<std::shared_ptr<const CompiledKernel>> find_or_compile(std::span<const kernel::Kernel> kernels);

  KernelCache kernels_;
};

}  // namespace weft::jit
