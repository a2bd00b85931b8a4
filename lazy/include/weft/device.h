#pragma once

#include <weft/error.h>

#include <iosfwd>
#include <string>

namespace weft {

namespace lazy {
struct Access;
}

/// Where tensors are stored and computed. Asking for one that this build lacks is a DeviceError.
class Device {
 public:
  /// The host, with generated vector code.
  static Device cpu();
  /// The plain interpreter that the other devices are checked against.
  static Device reference();
  /// A CUDA device.
  static Device cuda(int index = 0, SourceLine line = SourceLine::current());
  /// An OpenCL device.
  static Device opencl(int index = 0, SourceLine line = SourceLine::current());

  /// What WEFT_DEVICE and errors call the device.
  [[nodiscard]] std::string name() const;

  /// Whether the two are one device.
  friend bool operator==(Device, Device) = default;

 private:
  friend struct lazy::Access;

  explicit Device(void* backend) noexcept : backend_(backend) {}

  void* backend_;  // Untyped, because naming the namespace weft::jit here would hide the function.
};

/// Prints the device's name.
std::ostream& operator<<(std::ostream& out, Device device);

/// Where tensors made from host data go: the last set_default_device(), else WEFT_DEVICE, else the CPU.
Device default_device();
/// Sets the default device, for all threads.
void set_default_device(Device device);
/// Sets the most threads that one evaluation may use, as WEFT_THREADS does. 1 means the calling thread alone.
void set_threads(int limit, SourceLine line = SourceLine::current());

}  // namespace weft
