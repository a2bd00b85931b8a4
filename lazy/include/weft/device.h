#pragma once

#include <weft/error.h>

#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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
  /// The device whose name() is `name`.
  static Device named(std::string_view name, SourceLine line = SourceLine::current());
  /// Every device that works on this machine.
  static std::vector<Device> all();

  /// What WEFT_DEVICE and errors call the device.
  [[nodiscard]] std::string name() const;
  /// Names and values that tell a person about the hardware, and the versions of the libraries that drive it.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> properties() const;

  /// Returns once the device has done all that was evaluated. On a GPU, eval() only queues the work, so a
  /// timing needs this. Reading a tensor does not.
  void wait() const;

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
/// Lets cuBLAS and cuDNN round the f32 factors of a product to TF32's 10 bits, as WEFT_TF32=1 does.
void set_tf32(bool allowed);

}  // namespace weft
