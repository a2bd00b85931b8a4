#pragma once

#include <variant>
#include <vector>

#include "ir/type.h"
#include "jit/runtime/device.h"

// A plan is a list of steps over buffers. Every size in it is an expression, evaluated on each run.
namespace weft::jit {

/// What dumps, checks and the profiler know of a step. Running needs none of it.
struct StepInfo;

/// Where a tensor begins.
struct Location {
  int memory = -1;    ///< In Plan::buffers.
  ir::Size offset{};  ///< In elements.
};

/// A buffer that steps refer to by Location::memory.
struct PlanBuffer {
  /// Inputs come first in a plan, then outputs, each in order. A packed buffer belongs to an input.
  enum class Role : std::uint8_t { input, output, temporary, packed };
  Role role;
  ir::Type type;
  int cell = -1;  ///< The part of the arena that a temporary occupies.
  /// The input that an output starts as a copy of, if it may lie in that one's memory. See Op::inherit.
  int inherits = -1;
  bool overwrites = false;  ///< Whether it then changes the input's elements, or only adds to them.
};

/// Runs a generated kernel.
struct Launch {
  int kernel = 0;  ///< Equal kernels of one plan have one number.
  std::vector<Location> arguments;
  std::vector<bool> written;    ///< For each argument, whether it is an output.
  std::vector<ir::Size> sizes;  ///< For Kernel::sizes.
  ir::Size tiles;
  ir::Size tile_cost;
  std::int64_t first_site = 0;  ///< Where the kernel's sites begin in Plan::fail_sites.
  std::vector<std::shared_ptr<const LibraryOp>> callees;  ///< By Call::callee.
  std::shared_ptr<const StepInfo> info;
  /// If not empty, the launch makes a packed buffer from an input, and runs only if the input has none
  /// under this key and the same sizes.
  std::string packed_form;
};

/// Has a library run one op.
struct LibraryCall {
  /// See LibraryTensor.
  struct Tensor {
    Location first;
    ir::Shape shape;
    std::vector<ir::Size> strides;
  };
  std::shared_ptr<const LibraryOp> op;
  std::size_t operands = 0;
  ir::Size scratch_bytes;
  std::vector<Tensor> tensors{};  ///< The operands, and then the results.
  std::shared_ptr<const StepInfo> info{};
};

/// Copies a tensor, unless it is in its place already.
struct CopyTensor {
  Location to, from;
  ir::Size elements;
};

/// Saves some elements of a tensor before they are overwritten, if it lies in an input. See Op::journal.
struct Journal {
  Location tensor, positions, elements;
  ir::Size count;
};

struct Step;

/// What a step tests: that a size is positive, or that a bool in a buffer is true.
using Test = std::variant<ir::Size, Location>;

/// Runs `body` while `go` holds, with the steps done so far in the slot of `counter`.
struct Repeat {
  ir::Symbol counter;
  Test go;
  std::vector<Step> body;
  std::string note{};  ///< For dumps: which loop this is, and why it is not one kernel.
};

/// Runs one of two lists of steps.
struct Branch {
  Test test;
  std::vector<Step> yes;
  std::vector<Step> no;
  std::string note{};  ///< For dumps: what it chooses between.
};

/// Any one step.
struct Step {
  std::variant<Launch, LibraryCall, CopyTensor, Journal, Repeat, Branch> action;
};

/// All that running a graph takes, but its machine code.
struct Plan {
  std::vector<PlanBuffer> buffers;
  /// Temporaries that are never live together share a cell, which is as large as the largest of these bytes.
  std::vector<std::vector<ir::Size>> cells;
  std::vector<Step> steps;
  std::vector<FailSite> fail_sites;
  int slot_count = 0;
  bool keeps_journal = false;         ///< Whether a Journal comes before each step that overwrites an input.
  std::shared_ptr<const void> graph;  ///< Keeps alive what each StepInfo points to.
};

/// What runs `plan` on `device`, with `code` for its kernels.
std::unique_ptr<Executable> make_executable(Plan plan,
                                            std::vector<std::shared_ptr<const CompiledKernel>> code,
                                            DeviceMemory& device);

}  // namespace weft::jit
