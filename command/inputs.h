#pragma once

#include "options.h"

namespace command {

/// What calls of weft are blamed on, since a line of this command would mean nothing to its user.
inline constexpr weft::SourceLine nowhere{};

/// The arrays in Options::inputs, or none if there is no such file.
weft::Program::Named given_inputs(const Options& options);

/// Random inputs for `program`, on the default device. They are drawn on the host, so they run no kernel.
weft::Program::Named random_inputs(const weft::Program& program, const Options& options);

}  // namespace command
