#pragma once

#include <optional>

#include "ir/graph.h"

// Which values share memory: a reshape with its operand, and a result with the operand donated to it.
namespace weft::jit {

/// The result of its user that is written over `operand`, if that comes from an Op::donate.
std::optional<int> donated_to(const ir::Graph& graph, ir::Value operand);

/// The earlier value in whose memory `value` lies, if there is one.
std::optional<ir::Value> previous_occupant(const ir::Graph& graph, ir::Value value);

/// The first value in whose memory `value` lies.
ir::Value storage_of(const ir::Graph& graph, ir::Value value);

/// The value that `value` is a view of, at any remove; or else itself.
ir::Value through_views(const ir::Graph& graph, ir::Value value);

}  // namespace weft::jit
