#pragma once

#include <array>
#include <optional>
#include <string>

#include "ir/type.h"
#include "jit/runtime/executable.h"

// All that running a plan needs of a device.
namespace weft::jit {

/// The op that a Fail statement stands for. It is kept apart from the kernel, which many ops may share.
struct FailSite {
  ir::Op op;
  ir::Origin origin;
};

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

/// A tensor as a library call sees it. Any extent may be 0.
struct LibraryTensor {
  Address first;
  std::span<const std::int64_t> shape;
  /// In elements, and arbitrary on an axis of size 1. It is dense and row-major, unless
  /// External::reads_views.
  std::span<const std::int64_t> strides;
};
/// The operands or the results of a call.
using LibraryTensors = std::span<const LibraryTensor>;

/// The code of an Op::external, for any sizes and on any number of threads at once.
class LibraryOp {
 public:
  virtual ~LibraryOp() = default;
  /// What dumps call it.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Fills `results`, which overlap no operand.
  virtual void run(LibraryTensors operands, LibraryTensors results) const = 0;
  /// Whether it hands its operands to the user, who must not see what a failed kernel has left in them.
  [[nodiscard]] virtual bool needs_sound_operands() const { return false; }
  /// The scratch that a run takes of a Confinement, as it has in a kernel or a bound function.
  [[nodiscard]] virtual ir::Size scratch_bytes(std::span<const ir::Type> /*operands*/) const { return 0; }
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
  std::span<const std::shared_ptr<const LibraryOp>> callees{};  ///< By Call::callee.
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

/// The memory of a device.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  /// Uninitialised device memory. Throws LimitError.
  [[nodiscard]] virtual Buffer allocate(std::int64_t bytes) = 0;
  /// Copies between ranges that do not overlap.
  virtual void copy(Address to, Address from, std::int64_t bytes) = 0;
  /// Copies to host memory, once all that writes the bytes has finished.
  virtual void read(void* to, Address from, std::int64_t bytes) = 0;
  /// A record for one run; or null if kernels have finished when they return.
  [[nodiscard]] virtual std::unique_ptr<FailureRecord> open_record() { return nullptr; }
};

}  // namespace weft::jit
