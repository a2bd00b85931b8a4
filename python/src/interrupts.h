#pragma once

#include <atomic>
#include <stop_token>

// Python's handler of SIGINT only sets a flag, which nobody reads while the library runs. So one of ours goes
// in front of it. The first two functions are for the main thread.
namespace weft::python {

/// From now on, SIGINT requests a stop of `source`, unless Python ignores the signal or leaves it to others.
/// The program's own handler may want the work to go on, so one that is not repeatable takes two signals
/// then.
void stop_on_interrupt(std::stop_source& source, bool is_repeatable) noexcept;
/// Ends that. Afterwards no handler uses the source.
void ignore_interrupt() noexcept;

/// Whether this process has a graph that may print, and so work that must not be repeated.
inline constinit std::atomic<bool> graphs_may_print = false;

}  // namespace weft::python
