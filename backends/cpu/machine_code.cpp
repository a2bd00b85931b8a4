#include "backends/cpu/machine_code.h"

#include "backends/cpu/compiler.h"
#include "backends/cpu/loader.h"
#include "ir/diagnostics.h"
#include "jit/cache/disk.h"
#include "jit/runtime/stats.h"

namespace weft::cpu {
namespace {

MachineCode machine_code_of(const ObjectCode& object, const LoadedObject& loaded) {
  return {reinterpret_cast<KernelFunction>(loaded.function.get()), object.scratch_bytes, loaded.function};
}

std::optional<MachineCode> load_from_disk(const jit::DiskCache& disk, std::string_view key,
                                          std::string_view name) {
  const std::optional<std::string> bytes = disk.find(key);
  if (!bytes) return std::nullopt;
  const ObjectCode object = ObjectCode::from_bytes(*bytes);
  const LoadedObject loaded = load_object(object.file, ObjectCode::entry, name);
  if (!loaded.function) return std::nullopt;
  return machine_code_of(object, loaded);
}

}  // namespace

MachineCode load_kernel(const jit::kernel::Kernel& kernel, VectorUnit unit) {
  jit::DiskCache* const disk = jit::DiskCache::of_user();
  const std::string name = "weft_" + kernel.name;
  std::string key;
  if (disk != nullptr) {
    key = describe_compiler(unit) + canonical_form(kernel);
    if (std::optional<MachineCode> found = load_from_disk(*disk, key, name)) return std::move(*found);
  }
  const ObjectCode object = compile_kernel(kernel, unit);
  ++jit::counters().kernels_built;
  const LoadedObject loaded = load_object(object.file, ObjectCode::entry, name);
  if (!loaded.function) ir::internal_error("LLVM: " + loaded.failure);
  if (disk != nullptr) disk->store(key, object.to_bytes());
  return machine_code_of(object, loaded);
}

}  // namespace weft::cpu
