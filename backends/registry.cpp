// The one file that names the concrete backends.
#include <algorithm>
#include <charconv>
#include <map>
#include <mutex>

#include "backends/cpu/backend.h"
#include "backends/gpu/backend.h"
#include "backends/gpu/cuda/driver.h"
#include "backends/gpu/opencl/driver.h"
#include "backends/reference/backend.h"
#include "ir/diagnostics.h"

namespace weft::jit {
namespace {

struct Family {
  std::string_view name;
  std::unique_ptr<gpu::Driver> (*open)(int index);
};
constexpr std::array families{Family{"cuda", gpu::cuda::open_device},
                              Family{"opencl", gpu::opencl::open_device}};

Backend& find_gpu(const Family& family, int index) {
  static auto& mutex = *new std::mutex;
  static auto& opened = *new std::map<std::pair<std::string_view, int>, std::unique_ptr<Backend>>;
  const std::lock_guard lock(mutex);
  const std::pair key(family.name, index);
  if (!opened.contains(key)) opened.emplace(key, gpu::make_backend(family.open(index)));
  return *opened.at(key);
}

// What follows a family's name: nothing, or a colon and a number.
std::optional<int> device_index(std::string_view suffix) {
  if (suffix.empty()) return 0;
  int index = -1;
  const char* end = suffix.data() + suffix.size();
  const bool is_number = suffix.front() == ':' && std::from_chars(suffix.data() + 1, end, index).ptr == end;
  return is_number && index >= 0 ? std::optional(index) : std::nullopt;
}

}  // namespace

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
  for (const Family& family : families) {
    const auto index =
        name.starts_with(family.name) ? device_index(name.substr(family.name.size())) : std::nullopt;
    if (index) return find_gpu(family, *index);
  }
  ir::fail<DeviceError>("there is no device \"{}\"; the names are cpu, reference, cuda[:N] and opencl[:N]",
                        name);
}

std::vector<Backend*> all_backends() {
  std::vector<Backend*> backends{&find_backend("cpu"), &find_backend("reference")};
  for (const Family& family : families) {
    try {
      for (int index = 0;; ++index) backends.push_back(&find_gpu(family, index));
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): that was the family's last.
    }
  }
  return backends;
}

}  // namespace weft::jit
