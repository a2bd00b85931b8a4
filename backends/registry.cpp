// The one file that names the concrete backends.
#include "backends/cpu/backend.h"
#include "backends/reference/backend.h"
#include "ir/diagnostics.h"
#include "jit/backend.h"

namespace weft::jit {

// Backends are never freed, so that tensors work while statics are destroyed.
Backend& find_backend(std::string_view name) {
  if (name == "cpu") {
    static Backend& backend = *cpu::make_backend().release();
    return backend;
  }
  if (name == "reference") {
    static Backend& backend = *reference::make_backend().release();
    return backend;
  }
  ir::fail<DeviceError>("there is no device \"{}\"; this build has cpu and reference", name);
}

std::vector<Backend*> all_backends() { return {&find_backend("cpu"), &find_backend("reference")}; }

}  // namespace weft::jit
