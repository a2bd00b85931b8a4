#pragma once

#include <memory>
#include <string>

namespace weft::cpu {

/// An object file in this process, or the reason that it is not.
struct LoadedObject {
  /// Its entry, or null. The last copy unloads the object, whose pages count in budgets.code_bytes until
  /// then.
  std::shared_ptr<void> function;
  std::string failure{};
};

/// Links `file`, whose function `entry` is wanted. perf and debuggers call its code `name`. Any thread may
/// call this.
LoadedObject load_object(std::string_view file, std::string_view entry, std::string_view name);

}  // namespace weft::cpu
