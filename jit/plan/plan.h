#pragma once

#include <variant>

#include "jit/kernel/builder.h"
#include "jit/lower/place.h"
#include "jit/plan/contents.h"
#include "jit/plan/excerpt.h"
#include "jit/target.h"

// A plan is a list of steps over buffers. Every size in it is an expression, evaluated on each run.
namespace weft::jit {

/// A buffer that steps refer to by Place::memory.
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
  std::vector<Place> arguments;
  std::vector<bool> written;      ///< For each argument, whether it is an output.
  std::vector<ir::Symbol> sizes;  ///< For Kernel::sizes.
  ir::Size tiles;
  ir::Size tile_cost;
  std::int64_t first_site = 0;  ///< Where the kernel's sites begin in Plan::fail_sites.
  Contents contents;
  Footprint footprint{};
  /// If not empty, the launch makes a packed buffer from an input, and runs only if the input has none
  /// under this key and the same sizes.
  std::string packed_form;
};

/// Has a library run one op.
struct LibraryCall {
  /// See LibraryTensor.
  struct Tensor {
    Place first;
    ir::Shape shape;
    std::vector<ir::Size> strides;
  };
  std::shared_ptr<const LibraryOp> op;
  std::vector<Tensor> tensors;  ///< The operands, and then the result.
  Contents contents;
  Footprint footprint{};
};

/// Copies a tensor, unless it is in its place already.
struct CopyTensor {
  Place to, from;
  ir::Size elements;
};

struct Step;

/// What a step tests: that a size is positive, or that a bool in a buffer is true.
using Test = std::variant<ir::Size, Place>;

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
  std::variant<Launch, LibraryCall, CopyTensor, Repeat, Branch> action;
};

/// All that running a graph takes, but its machine code.
struct Plan {
  std::vector<PlanBuffer> buffers;
  /// Temporaries that are never live together share a cell, which is as large as the largest of these bytes.
  std::vector<std::vector<ir::Size>> cells;
  std::vector<Step> steps;
  std::vector<kernel::FailSite> fail_sites;
  int slot_count = 0;
  std::shared_ptr<const Program> program;  ///< Keeps alive what the footprints point to, in a plan that runs.
};

/// A plan with the kernels that it launches.
struct PlannedProgram {
  Plan plan;
  std::vector<kernel::Kernel> kernels;
  StepTitles titles{};
};

/// Fuses, schedules and lowers a program that prepare_graph has made.
PlannedProgram make_plan(const Program& program, const Target& target);

/// Fills Plan::cells and PlanBuffer::cell from the lifetimes of the temporaries.
void plan_memory(Plan& plan);

/// What runs `plan` on `target`, with `code` for its kernels.
std::unique_ptr<Executable> make_executable(Plan plan,
                                            std::vector<std::shared_ptr<const CompiledKernel>> code,
                                            Target& target);

/// The plan as text, with the `names` of its inputs and then its outputs, if they have any.
std::string to_string(const Plan& plan, std::span<const std::string> names = {});

/// For each kernel, a comment with the ops and the source lines of every step that runs it.
std::vector<std::string> kernel_headers(const PlannedProgram& planned, std::string_view comment_mark);

}  // namespace weft::jit
