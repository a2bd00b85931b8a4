#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace weft::cpu {

/// Tells debuggers that `code` is a function called `name`, until the result is dropped. Under `perf record`,
/// or with WEFT_PERF_MAP=1, it also adds a line to the process's perf map. Any thread may call this.
std::shared_ptr<void> announce_function(std::string_view name, std::span<const std::byte> code);

}  // namespace weft::cpu
