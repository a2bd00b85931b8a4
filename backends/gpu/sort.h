#pragma once

#include "backends/gpu/memory.h"
#include "ir/builder.h"

namespace weft::gpu {

/// Runs Op::argsort on one device, for every type with the same three kernels. Any thread may use it.
class Sorter {
 public:
  /// Both must outlive it.
  Sorter(Driver& driver, Memory& memory) : driver_(driver), memory_(memory) {}

  /// `operation` on `dtype`. This outlives the result.
  [[nodiscard]] std::shared_ptr<const jit::LibraryOp> argsort(const ir::Operation& operation, DType dtype);

 private:
  class Argsort;

  const Module& kernels();

  Driver& driver_;
  Memory& memory_;
  std::mutex building_;
  std::shared_ptr<const Module> kernels_;
};

/// The Op::argsort at `site` in ops that fuse: the place of an element is the number that precede it. The
/// work grows with the square of a row's length.
ir::Value sort_by_counting(const ir::Site& site);

}  // namespace weft::gpu
