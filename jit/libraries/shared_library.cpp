#include "jit/libraries/shared_library.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>

#include "ir/diagnostics.h"
#include "jit/libraries/mapped_library.h"

namespace weft::jit {
namespace {

// The process has one C and one C++ runtime, parts of which the host may replace, as with malloc.
bool is_in_runtime(const void* address) {
  constexpr auto runtimes = std::to_array<std::string_view>(
      {"ld-", "libc.", "libm.", "libpthread.", "libdl.", "librt.", "libstdc++.", "libc++", "libgcc_s."});
  Dl_info info{};
  dladdr(address, &info);
  const std::string_view path = info.dli_fname != nullptr ? info.dli_fname : "";
  const std::string_view file = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(runtimes, [&](std::string_view start) { return file.starts_with(start); });
}

}  // namespace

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

// RTLD_DEEPBIND would also take the host's allocator from the library, and the sanitizers refuse it.
SharedLibrary SharedLibrary::open_private(std::string what, const std::string& file) {
  // What the host has loaded itself stays bound as the host chose.
  const bool is_the_hosts = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  SharedLibrary library(std::move(what), {file});
  if (is_the_hosts) return library;
  MappedLibrary::of_handle(library.handle_).rebind([&](const char* name, void* bound) {
    void* own = library.find(name);
    return own == nullptr || own == bound || is_in_runtime(own) ? bound : own;
  });
  return library;
}

void* SharedLibrary::find(const char* name) const { return dlsym(handle_, name); }

void SharedLibrary::open_sibling(const std::string& file) const {
  std::array<char, PATH_MAX> folder{};
  if (dlinfo(handle_, RTLD_DI_ORIGIN, folder.data()) == 0)
    dlopen(fmt::format("{}/{}", folder.data(), file).c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* SharedLibrary::symbol(const char* name) const {
  void* found = find(name);
  if (found == nullptr) ir::fail<DeviceError>("{} is too old: it has no {}", what_, name);
  return found;
}

}  // namespace weft::jit
