#pragma once

#include <array>
#include <string_view>

#include "ir/literal.h"

namespace weft::ir {

/// Every operation of the graph. ops.def states what each means.
enum class Op : std::uint8_t {
#define WEFT_OP(name, ...) name,
#include "ir/ops.def"
#undef WEFT_OP
};

/// How an op relates the elements of its result to those of its operands.
enum class OpKind : std::uint8_t {
  source,
  elementwise,
  view,
  move,
  reduction,
  contraction,
  ordering,
  control,
  composite,
  placement  ///< Says where a value lives, and leaves it as it is.
};

/// A set of element types: `number` is all but bool, and `bits` is the integers and bool.
enum class Domain : std::uint8_t { any, number, floating, integer, bits };

/// One row of the op table.
struct OpInfo {
  std::string_view name;
  OpKind kind;
  int operands;
  Domain domain;
  int cost;
};

/// The op table, in the order of Op.
inline constexpr std::array op_table{
#define WEFT_OP(name, kind, operands, domain, cost) \
  OpInfo{#name, OpKind::kind, operands, Domain::domain, cost},
#include "ir/ops.def"
#undef WEFT_OP
};

/// The row of `op`.
constexpr const OpInfo& info(Op op) { return op_table[static_cast<std::size_t>(op)]; }
/// Whether `dtype` is in `domain`.
bool contains(Domain domain, DType dtype);
/// Whether `op` is one of the four comparisons.
bool is_comparison(Op op);
/// Whether `op` is a scan or a while_loop.
constexpr bool is_loop(Op op) { return op == Op::scan || op == Op::while_loop; }
/// Whether `op` appears only in graphs that are being planned.
constexpr bool is_planner_only(Op op) { return op >= Op::pack; }
/// The elementwise op that a reduction folds with.
Op combiner(Op reduction);
/// The value that leaves the other operand of add, mul, minimum or maximum as it is.
Literal identity(Op combiner, DType dtype);

}  // namespace weft::ir
