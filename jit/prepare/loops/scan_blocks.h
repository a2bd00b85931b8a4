#pragma once

#include "ir/graph.h"
#include "jit/target/machine.h"

namespace weft::jit {

/// The blocks that the last steps of an associative scan are cut into. At least one step precedes them.
struct ScanBlocks {
  ir::Size count = 0;
  std::int64_t length = 1;
  int lanes = 1;  ///< How many blocks make a task.
};

/// Those that suit so many `steps` of `combine`. `step` has the ops that are fused with it too.
ScanBlocks cut_scan(const ir::Graph& combine, const ir::Graph& step, const ir::Size& steps, bool is_in_region,
                    const Machine& machine);

}  // namespace weft::jit
