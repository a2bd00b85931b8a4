#pragma once

#include <weft/error.h>

#include <cstdint>
#include <memory>
#include <stop_token>

// How a program keeps weft's time and memory in bounds.
namespace weft {

/// An evaluation that was stopped by way of a Cancellable.
struct CancelledError : Error {
  using Error::Error;
};

/// While one lives, a stop request on its token, from any thread, ends this thread's evaluation with a
/// CancelledError, and likewise each later one. That happens within a step of a while_loop, and otherwise
/// after the running kernel or compile. They nest as scopes do, and each obeys those around it.
class Cancellable {
 public:
  [[nodiscard]] explicit Cancellable(const std::stop_token& token);  ///< Begins to heed `token`.
  ~Cancellable();                                                    ///< Ceases to.
  Cancellable(const Cancellable&) = delete;
  Cancellable& operator=(const Cancellable&) = delete;

 private:
  class Scope;
  std::unique_ptr<Scope> scope_;
};

/// The most host memory that tensors and scratch of 64 KB and more may take together: by default all that
/// the machine or the process's control group has. To need more is a LimitError.
std::int64_t memory_limit();
/// Sets that limit for the whole process. Tensors that exist are kept. A negative one is a ValueError.
void set_memory_limit(std::int64_t bytes, SourceLine line = SourceLine::current());

}  // namespace weft
