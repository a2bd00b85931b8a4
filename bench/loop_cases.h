#pragma once

#include <vector>

#include "cases.h"

namespace weft::bench {

/// weft's cases whose names start with scan_.
std::vector<Case> loop_cases();

}  // namespace weft::bench
