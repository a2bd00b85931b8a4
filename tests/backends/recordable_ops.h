#pragma once

#include <string>
#include <vector>

#include "ir/op.h"

namespace weft::testing {

/// The ops that the dump of a user's graph can show.
inline std::vector<ir::Op> recordable_ops() {
  std::vector<ir::Op> ops{
#define WEFT_OP(name, ...) ir::Op::name,
#include "ir/ops.def"
  };
  // Only passes make copy, fma and any_item, and a dump shows a call inlined.
  std::erase_if(ops, [](ir::Op op) {
    return op == ir::Op::copy || op == ir::Op::fma || op == ir::Op::any_item || op == ir::Op::call ||
           ir::is_planner_only(op);
  });
  return ops;
}

/// Whether a dump shows `op`.
inline bool holds(const std::string& dump, ir::Op op) {
  return dump.find(" = " + std::string(ir::info(op).name) + " ") != std::string::npos;
}

}  // namespace weft::testing
