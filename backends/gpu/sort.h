#pragma once

#include "backends/gpu/memory.h"

namespace weft::gpu {

/// Runs Op::argsort on one device, for every type with the same three kernels. Any thread may use it.
class Sorter {
 public:
  /// Both must outlive it.
  Sorter(Driver& driver, Memory& memory) : driver_(driver), memory_(memory) {}

  /// `operation` on `dtype`. This outlives the result.
  [[nodiscard]] std::shared_ptr<const jit::LibraryOp> claim(const ir::Operation& operation, DType dtype);

 private:
  class Argsort;

  const Module& kernels();

  Driver& driver_;
  Memory& memory_;
  std::mutex building_;
  std::shared_ptr<const Module> kernels_;
};

}  // namespace weft::gpu
