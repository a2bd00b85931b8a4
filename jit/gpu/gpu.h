#pragma once

#include "jit/lower/scheduler.h"

// What a GPU's target adds to the shared pipeline. A task is a group of threads, one for each lane.
namespace weft::jit {

/// Gives each row a thread or a group of threads.
extern const Scheduler gpu_scheduler;

/// Chooses how the threads of a GPU share each scatter: by atomics where the order does not matter, else by
/// a stable sort of the index where that is long, else by columns.
ir::Graph order_scatters(const ir::Graph& graph, ir::Guards& guards, const Machine& machine);

}  // namespace weft::jit
