#pragma once

#include "jit/plan/contents.h"
#include "jit/target/backend.h"
#include "jit/target/machine.h"

namespace weft::jit {

/// The graph for Graphviz, with a box for each recorded op and a frame for each region. With the `titles` of
/// its plan for `machine`, each kernel is a frame too.
std::string to_dot(const Computation& computation, const StepTitles& titles = {},
                   const Machine& machine = {});

}  // namespace weft::jit
