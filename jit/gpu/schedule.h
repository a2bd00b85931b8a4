#pragma once

#include "jit/lower/schedule/schedule.h"

namespace weft::jit {

/// The threads of a group that runs `extent` iterations, `each` to a thread.
int group_size(const ir::Size& extent, int each, const GpuLimits& machine);

/// make_schedule for a GPU, outside lanes.
Schedule make_gpu_schedule(const ir::Graph& graph, const Group& group, Placement placement,
                           const GpuLimits& machine);

}  // namespace weft::jit
