#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>

namespace weft::jit {

/// What the control groups of a process allow it, as in a container. The defaults mean no limit.
struct Quotas {
  int cores = std::numeric_limits<int>::max();  ///< Its share of CPU time, rounded up.
  std::int64_t memory_bytes = std::numeric_limits<std::int64_t>::max();
};

/// The tightest quotas of this process's groups and their ancestors, in either version of cgroups. It reads
/// /proc and /sys below `root`, and what it cannot read there sets no limit.
Quotas read_quotas(const std::filesystem::path& root = "/");

}  // namespace weft::jit
