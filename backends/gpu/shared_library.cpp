#include "backends/gpu/shared_library.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <climits>

#include "ir/diagnostics.h"

namespace weft::gpu {

SharedLibrary::SharedLibrary(std::string what, const std::vector<std::string>& files,
                             std::initializer_list<std::string> folders)
    : what_(std::move(what)) {
  std::string first_cause;
  const auto open_in = [&](const std::string& prefix) {
    for (const std::string& file : files) {
      if (handle_ == nullptr) handle_ = dlopen((prefix + file).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ == nullptr && first_cause.empty()) first_cause = dlerror();
    }
  };
  open_in("");
  for (const std::string& folder : folders) open_in(folder + "/");
  if (handle_ == nullptr) ir::fail<DeviceError>("{} is missing ({})", what_, first_cause);
}

void SharedLibrary::open_sibling(const std::string& file) const {
  std::array<char, PATH_MAX> folder{};
  if (dlinfo(handle_, RTLD_DI_ORIGIN, folder.data()) == 0)
    dlopen(fmt::format("{}/{}", folder.data(), file).c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* SharedLibrary::symbol(const char* name) const {
  void* found = dlsym(handle_, name);
  if (found == nullptr) ir::fail<DeviceError>("{} is too old: it has no {}", what_, name);
  return found;
}

}  // namespace weft::gpu
