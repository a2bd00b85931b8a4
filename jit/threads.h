#pragma once

namespace weft::jit {

/// The value of the environment variable `name`, or 0 if it has none. Throws ValueError unless it is at
/// least 1.
int count_from_environment(const char* name);

/// The most threads that one evaluation may use, the caller's included: the last set_thread_limit(),
/// else WEFT_THREADS, else 0 for as many as the process has cores. A bad WEFT_THREADS is a ValueError.
int thread_limit();
/// Sets that limit, which is at least 1.
void set_thread_limit(int limit);

}  // namespace weft::jit
