#pragma once

#include <weft/error.h>

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/op.h"

// A kernel is a structured loop program on scalars, in SSA form and indexed by the size algebra. It has no
// tensors and no vector types: a backend decides what running a loop "in lanes" means.
namespace weft::jit::kernel {

/// A scalar, defined once and visible to the end of its block.
struct Reg {
  int id = -1;
};

/// A flat array that the kernel is given, or owns.
struct Memory {
  /// Arguments never overlap, unless both are inputs.
  enum class Kind : std::uint8_t { input, output, local };
  Kind kind = Kind::input;
  DType dtype = f32;
  ir::Size elements{};  ///< Of a local array.
  /// Of an output that the kernel never reads. Where this is positive the output would not stay in cache, so
  /// stores may go round it, and spare the reading of lines that they are about to overwrite.
  ir::Size uncached{};
};

struct Statement;
/// Statements, run in order.
using Block = std::vector<Statement>;

/// A number, with `bits` read as Op::full reads them. As an i64, that is the value of any size or index.
struct Number {
  Reg result;
  ir::Size bits;
};

/// An elementwise op.
struct Compute {
  Reg result;
  ir::Op op;
  std::vector<Reg> operands;
};

/// Reads an element.
struct Load {
  Reg result;
  int memory;
  ir::Size index;
};

/// Writes an element.
struct Store {
  int memory;
  ir::Size index;
  Reg value;
  /// If set, the value is folded into the element by this op, atomically. Only for a GPU.
  std::optional<ir::Op> combine{};
};

/// Hints that an element will be needed soon. It has no effect on any value, and may lie outside its array.
/// Lanes ask for the first one's.
struct Prefetch {
  int memory;
  ir::Size index;
};

/// Copies a run of elements to where it does not overlap. Never inside lanes.
struct Copy {
  int to;
  ir::Size to_index;
  int from;
  ir::Size from_index;
  ir::Size elements;
};

/// Calls one of the launch's LibraryOps, so that the code holds no address. Inside lanes all its tensors are
/// local, and each active lane makes a call of its own.
struct Call {
  /// Dense.
  struct Tensor {
    int memory;
    ir::Size offset;
    ir::Shape shape;
  };
  std::string name;
  int callee;
  int scratch;  ///< A local array.
  std::vector<Tensor> operands{};
  std::vector<Tensor> results{};
};

/// Brings a local array into being, uninitialised. Inside lanes, each lane has its own.
struct Declare {
  int memory;
};

/// Lets indices use the value of an i64 register. If it differs between lanes, their stores must not meet.
struct Bind {
  ir::Symbol symbol;
  Reg value;
};

/// Ends the kernel with a Failure if `failed` is true.
struct Fail {
  Reg failed;
  int site;                  ///< The launch knows which op this stands for.
  std::vector<Reg> details;  ///< Up to three i64s, as the first lane that failed has them.
};

/// Runs one of two blocks, and takes the value that it computed. If there is no `result`, all lanes agree on
/// the condition.
struct If {
  Reg result;
  /// A bool, or an index that is tested for being negative. Most runs of lanes agree on the latter.
  std::variant<Reg, ir::Size> condition;
  Block yes;
  Reg yes_value;
  Block no;
  Reg no_value;
};

/// A value that a loop folds with `combine`. Lanes fold apart, and are combined across after the loop.
struct Accumulator {
  ir::Op combine;
  Reg initial;
  Reg current;  ///< Inside the body, the value so far.
  Reg next;     ///< Computed by the body.
  Reg result;   ///< After the loop.
};

/// Runs `body` for each `index` in [begin, begin + extent). Its bounds are the same in all lanes, unless
/// those are threads.
struct Loop {
  ir::Symbol index;
  ir::Size begin;
  ir::Size extent;
  /// 1 for a serial loop. Otherwise the iterations are independent, this many fill a register, and no
  /// loop inside has lanes of its own.
  int lanes = 1;
  int interleave = 1;  ///< How many registers of lanes run together, to hide latency.
  std::vector<Accumulator> accumulators{};
  Block body;
};

/// Runs `test` and then `body` until `go`, which `test` computes, is false. It is the same in all lanes,
/// unless those are threads.
struct While {
  ir::Symbol index;  ///< Counts the runs of `body`, and keeps its value after the loop.
  Block test;
  Reg go;
  Block body;
};

/// Any one statement.
struct Statement {
  std::variant<Number, Compute, Load, Store, Prefetch, Copy, Call, Declare, Bind, Fail, If, Loop, While> form;
  SourceLine line{};  ///< For dumps. It is no part of the canonical form, so it must not change the code.
};

/// One axis of the tiles of a kernel.
struct GridAxis {
  ir::Symbol index;
  ir::Size extent;
};

/// A whole kernel. Its body runs once for each point of the grid, in any order and on any thread.
struct Kernel {
  std::vector<Memory> memories;   ///< Those that are not local are the arguments, in this order.
  std::vector<ir::Symbol> sizes;  ///< The free symbols, whose values are passed in this order.
  std::vector<DType> registers;   ///< By Reg::id.
  std::vector<GridAxis> grid;     ///< Outermost first.
  Block body;
  std::string name =
      "kernel";  ///< An identifier for profilers and debuggers. It is no part of the canonical form.

  /// The type of `reg`.
  [[nodiscard]] DType dtype(Reg reg) const { return registers[reg.id]; }
  /// The number of points in the grid.
  [[nodiscard]] ir::Size tiles() const;
  /// `size`, which is in the free symbols, so that it evaluates on the values passed for `sizes`.
  [[nodiscard]] ir::Size by_position(const ir::Size& size) const;
};

/// The kernel as text.
std::string to_string(const Kernel& kernel, std::string_view name);
/// Text that two kernels share only if one's machine code can stand for the other's.
std::string canonical_form(const Kernel& kernel);

/// Checks scopes, types and the nesting of lanes, and returns the symbols that nothing in the kernel
/// binds, in order of appearance.
std::vector<ir::Symbol> verify(const Kernel& kernel);

}  // namespace weft::jit::kernel
