#pragma once

#include "ir/graph.h"

// Estimates of work, in elements times the op table's costs.
namespace weft::jit {

/// What a loop counts as if data decides its length.
inline constexpr std::int64_t guessed_while_steps = 100;

/// How many products each element of a contraction adds up.
ir::Size terms_of_sum(const ir::Graph& graph, const ir::Node& contraction);

/// All the work of `node`, with every step of a loop and every block of a map.
ir::Size total_work(const ir::Graph& graph, const ir::Node& node);

/// The work of `node` that threads could share between two waits for each other: for a loop, one step's.
ir::Size parallel_work(const ir::Graph& graph, const ir::Node& node);

}  // namespace weft::jit
