#include "backends/gpu/modules.h"

#include <fmt/format.h>

#include "jit/cache/disk.h"
#include "jit/runtime/stats.h"

namespace weft::gpu {

std::shared_ptr<const Module> find_or_build(Driver& driver, std::string_view source,
                                            std::span<const std::string> entries) {
  jit::DiskCache* const disk = jit::DiskCache::of_user();
  std::string key;
  if (disk != nullptr) {
    for (const auto& [name, value] : driver.facts().properties) key += fmt::format("{}: {}\n", name, value);
    key += source;
    const std::optional<std::string> binary = disk->find(key);
    if (auto loaded = binary ? driver.load(*binary, entries) : nullptr) return loaded;
  }
  std::unique_ptr<Module> built = driver.build(source, entries);
  jit::counters().kernels_built += std::ssize(entries);
  if (disk != nullptr) disk->store(key, built->binary());
  return built;
}

}  // namespace weft::gpu
