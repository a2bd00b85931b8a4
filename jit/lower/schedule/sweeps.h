#pragma once

#include "jit/lower/schedule/schedule.h"

namespace weft::jit {

/// The row axes of `group`, as one serial level each.
std::vector<Level> row_levels(const Group& group);

/// The nests of `group` in as few passes over a row as their dependences allow, with one serial level for
/// each axis. Nests share a sweep if they have the same extents and read each other only in step.
std::vector<Sweep> make_sweeps(const Group& group);

}  // namespace weft::jit
