#include <weft/device.h>

#include <cstdlib>
#include <ostream>

#include "ir/diagnostics.h"
#include "jit/runtime/precision.h"
#include "jit/runtime/threads.h"
#include "lazy/pending/node.h"

namespace weft {
namespace {

using lazy::Access;

constinit std::atomic<jit::Backend*> chosen_backend = nullptr;

Device find_device(std::string_view name) { return Access::device(jit::find_backend(name)); }

Device find_numbered_device(std::string_view family, int index, SourceLine line) {
  const ir::CallSite site("Device", line);
  return find_device(fmt::format("{}:{}", family, index));
}

// A bad name throws each time, since a static whose initialiser throws is tried again.
Device device_from_environment() {
  static const Device device = [] {
    const char* name = std::getenv("WEFT_DEVICE");
    if (name == nullptr || *name == '\0') return Device::cpu();
    const ir::CallSite site("WEFT_DEVICE", {});
    return find_device(name);
  }();
  return device;
}

}  // namespace

Device Device::cpu() { return find_device("cpu"); }

Device Device::reference() { return find_device("reference"); }

Device Device::cuda(int index, SourceLine line) { return find_numbered_device("cuda", index, line); }

Device Device::opencl(int index, SourceLine line) { return find_numbered_device("opencl", index, line); }

Device Device::named(std::string_view name, SourceLine line) {
  const ir::CallSite site("Device", line);
  return find_device(name);
}

std::vector<Device> Device::all() {
  std::vector<Device> devices;
  for (jit::Backend* backend : jit::all_backends()) devices.push_back(Access::device(*backend));
  return devices;
}

std::string Device::name() const { return Access::backend(*this).name(); }

jit::Backend::Properties Device::properties() const { return Access::backend(*this).properties(); }

void Device::wait() const { Access::backend(*this).wait(); }

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.name(); }

Device default_device() {
  jit::Backend* chosen = chosen_backend.load(std::memory_order_acquire);
  return chosen != nullptr ? Access::device(*chosen) : device_from_environment();
}

void set_default_device(Device device) {
  chosen_backend.store(&Access::backend(device), std::memory_order_release);
}

void set_threads(int limit, SourceLine line) {
  const ir::CallSite site("set_threads", line);
  jit::set_thread_limit(limit);
}

void set_tf32(bool allowed) { jit::set_tf32(allowed); }

}  // namespace weft
