#pragma once

#include "jit/fusion/fusion.h"

namespace weft::jit {

/// Makes `producer` the last stage of `group` if the two have enough rows in common, dropping the rows
/// that they do not share. Otherwise it changes neither. Here a group's stages are still in reverse.
bool try_join(Group& group, Stage& producer);

}  // namespace weft::jit
