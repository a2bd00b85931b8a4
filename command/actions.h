#pragma once

#include "options.h"

namespace command {

/// Does what `options` ask, and prints to the standard output. Every failure is an exception.
void perform(const Options& options);

}  // namespace command
