#pragma once

#include "backends/gpu/cuda/api.h"
#include "jit/target/target.h"

namespace weft::gpu::cuda {

/// Throws LimitError if `status` says that memory ran out, and DeviceError for any other failure of `call`.
void check(int status, std::string_view call);

/// Where `address` is on the device.
inline DevicePointer to_pointer(jit::Address address) {
  return reinterpret_cast<std::uintptr_t>(address.buffer) + address.offset;
}
/// The same as a library takes it.
template <class Element = void>
Element* to_elements(jit::Address address) {
  return reinterpret_cast<Element*>(address.buffer + address.offset);
}

/// A device's primary context, which the rest of the process shares, and weft's stream in it.
class Context {
 public:
  /// Of a CUdevice.
  explicit Context(int device);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// While one lives, the context is the thread's. The host program's own comes back afterwards.
  class Current {
   public:
    /// If it fails, so does the call that needed it, and that reports the cause.
    explicit Current(const Context& context) noexcept;
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    bool is_pushed_;
  };

  /// The one queue.
  [[nodiscard]] CUstream_st* stream() const { return stream_; }

 private:
  int device_;
  CUctx_st* context_ = nullptr;
  CUstream_st* stream_ = nullptr;
};

}  // namespace weft::gpu::cuda
