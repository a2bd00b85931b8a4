#pragma once

#include <memory>
#include <span>

#include "ir/op.h"
#include "ir/origin.h"
#include "jit/runtime/buffer.h"

namespace weft::jit {

/// An op that met data it cannot work on. Backends throw it; jit::evaluate makes it the user's error.
struct Fault : std::exception {
  ir::Op op;
  ir::Origin origin;
  /// For a move: the index as it was given, how many elements it stands for, and the size of the axis.
  std::int64_t start, length, extent;

  /// Takes the members in order.
  Fault(ir::Op failed, ir::Origin from, std::int64_t slice_start = 0, std::int64_t slice_length = 0,
        std::int64_t axis_extent = 0)
      : op(failed), origin(from), start(slice_start), length(slice_length), extent(axis_extent) {}
};

class StepWatcher;

/// An executable that is tied to its inputs and outputs. One thread at a time may run it.
class BoundRun {
 public:
  virtual ~BoundRun() = default;
  /// Fills the outputs from what the inputs hold now. Throws Fault.
  virtual void run() = 0;
};

/// A graph made ready to run on one device. Any number of threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;
  /// Takes a buffer for each parameter and returns one for each result. `slots` holds the values of the
  /// graph's symbols. It empties each input that it writes over. Throws Fault or LimitError.
  [[nodiscard]] virtual Buffers run(std::span<Buffer> inputs, std::span<const std::int64_t> slots) const = 0;
  /// The same, and shows `watcher` each step of the plan. The default, for an interpreter, has none to show.
  [[nodiscard]] virtual Buffers run_watched(std::span<Buffer> inputs, std::span<const std::int64_t> slots,
                                            StepWatcher& /*watcher*/) const {
    return run(inputs, slots);
  }
  /// Ties a graph without symbols to `inputs`, and to `outputs`, which overlap neither them nor each other.
  /// This outlives the result. The default runs as usual and copies, which suits an interpreter.
  [[nodiscard]] virtual std::unique_ptr<BoundRun> bind(Buffers inputs, Buffers outputs) const;
};

}  // namespace weft::jit
