#pragma once

#include <set>

#include "ir/builder.h"

// A chain leads from a tensor through reshapes, updates, conds and loops, each of which could write its
// result over what the one before gave.
namespace weft::jit {

/// In elements. Up to this, one fused kernel that writes a whole tensor is faster than two launches.
inline constexpr std::int64_t largest_rewritten = 1024;

/// The operand of its producer that comes before `value` in a chain, if any does.
std::optional<int> chained_operand(const ir::Graph& graph, ir::Value value);

/// The first value of the chain that ends in `value`.
ir::Value chain_start(const ir::Graph& graph, ir::Value value);

/// The inputs of a program that a result should be written over, if the caller is done with them.
std::set<ir::Value> inputs_to_overwrite(const ir::Graph& program);

/// Puts an Op::journal before each update of an inherited input that a failure might have to undo.
ir::Graph journal_updates(ir::Graph program, ir::Guards& guards);

/// Whether the chain of `value` starts at a parameter, and is read and written only in blocks at positions
/// that are data. However small, it then lies in memory, and not in registers.
bool is_used_in_parts(const ir::Graph& graph, ir::Value value);

}  // namespace weft::jit
