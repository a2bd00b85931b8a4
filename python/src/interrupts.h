#pragma once

#include <stop_token>

// Python's handler of SIGINT only sets a flag, which nobody reads while the library runs. So one of ours goes
// in front of it. Both functions are for the main thread.
namespace weft::python {

/// From now on, SIGINT requests a stop of `source`, unless Python ignores the signal or leaves it to others.
void stop_on_interrupt(std::stop_source& source) noexcept;
/// Ends that. Afterwards no handler uses the source.
void ignore_interrupt() noexcept;

}  // namespace weft::python
