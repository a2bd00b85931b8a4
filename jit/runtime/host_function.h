#pragma once

#include <exception>
#include <functional>
#include <span>
#include <string>

#include "ir/type.h"
#include "jit/runtime/buffer.h"

// The functions that an Op::host_call runs. A graph knows one only by a *handle*: a u64 whose memory keeps
// the function alive.
namespace weft::jit {

/// A dense tensor in host memory.
struct HostTensor {
  DType dtype;
  std::span<const std::int64_t> shape;
  std::byte* first;
};
/// The operands or the results of a call.
using HostTensors = std::span<const HostTensor>;

/// A user's op, or the printing of one format.
struct HostFunction {
  /// Fills the outputs, which start as zeros.
  using Code = std::function<void(HostTensors inputs, HostTensors outputs)>;

  std::string label;    ///< The name of the op, or the format.
  bool prints = false;  ///< Whether it is the latter.
  Code on_item{};
  /// If set, it takes several items along one more axis, in front. That has length 1 in a shared input.
  Code on_items{};
};

/// The handle of `function`, in host memory.
Buffer make_handle(HostFunction function);
/// The function whose handle has the value at `handle`, or null if none lives.
std::shared_ptr<const HostFunction> find_host_function(const std::byte* handle);

/// Carries a function's std::bad_alloc past those who would take it for weft's own.
struct FunctionsBadAlloc {
  std::exception_ptr thrown;
};

/// Runs an Op::host_call. Whatever else its function throws passes through.
void run_host_call(HostTensors operands, HostTensors results);

}  // namespace weft::jit
