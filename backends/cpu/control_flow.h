#pragma once

#include <functional>
#include <vector>

#include "backends/cpu/lanes.h"

namespace weft::cpu {

using Values = std::vector<llvm::Value*>;

/// Branches and loops in SSA form. Each leaves the builder at the end of the block that follows it.
class ControlFlow {
 public:
  /// Emits one side of a branch, and gives its value.
  using Arm = std::function<llvm::Value*(bool yes)>;
  /// Emits a loop's body, and gives the next of the values that it carries.
  using Iteration = std::function<Values(llvm::Value* index, const Values& current)>;

  /// Both must outlive the object.
  ControlFlow(llvm::IRBuilder<>& builder, Lanes& lanes) : builder_(builder), lanes_(lanes) {}

  /// An empty block at the end of the function.
  llvm::BasicBlock* new_block(const char* name);
  /// A real branch on a scalar.
  llvm::Value* choose(llvm::Value* condition, const Arm& arm);
  /// Each arm runs under the mask of its own lanes, and only if it has any.
  llvm::Value* choose_by_lane(llvm::Value* condition, DType dtype, const Arm& arm);
  /// A loop with its test at the bottom, the form from which LLVM hoists loads. Gives the last carried
  /// values.
  Values repeat(llvm::Value* begin, llvm::Value* end, std::int64_t step, const Values& initial,
                const Iteration& iteration);

 private:
  llvm::Value* merge(llvm::Value* a, llvm::BasicBlock* from_a, llvm::Value* b, llvm::BasicBlock* from_b);

  llvm::IRBuilder<>& builder_;
  Lanes& lanes_;
};

}  // namespace weft::cpu
