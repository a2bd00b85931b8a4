#pragma once

#include "ir/builder.h"

// An update gives its first operand with a part changed.
namespace weft::ir {

/// Whether `op` is one.
constexpr bool is_update(Op op) { return info(op).trait == Trait::writes_at; }

/// Whether a tensor of `type` is better off in registers, where an update is a few selects.
bool is_updated_by_selects(const Type& type);

/// About how much of its operand `update` writes, where 1 is all. A length that bears no known relation to
/// its axis counts as next to nothing, since copying the whole for it might cost any multiple.
double written_share(const Graph& graph, const Node& update);

/// Adds the elements of `whole` that `update` would write, in the shape of its last operand. `whole` stands
/// for its first operand, and may have any dtype. It raises what the update would.
Value read_written_part(Builder& builder, const Node& update, Value whole);

}  // namespace weft::ir
