#pragma once

#include "jit/lower/schedule/schedule.h"

namespace weft::jit {

/// The threads of a group that runs `extent` iterations, `each` to a thread.
int group_size(const ir::Size& extent, int each, const Machine& machine);

}  // namespace weft::jit
