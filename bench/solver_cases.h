#pragma once

#include <vector>

#include "cases.h"

namespace weft::bench {

/// The cases that factorise matrices.
std::vector<Case> solver_cases();

}  // namespace weft::bench
