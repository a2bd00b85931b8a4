#include <weft/cache.h>

#include "ir/diagnostics.h"
#include "jit/cache/disk.h"
#include "jit/cache/miss.h"
#include "jit/runtime/budget.h"

namespace weft {
namespace {

jit::Budget& budget_of(Cache cache) {
  switch (cache) {
    case Cache::traces:
      return jit::budgets.traces;
    case Cache::plans:
      return jit::budgets.plans;
    case Cache::code_bytes:
      return jit::budgets.code_bytes;
    case Cache::packed_bytes:
      return jit::budgets.packed_bytes;
    case Cache::pool_bytes:
      return jit::budgets.pool_bytes;
    case Cache::device_pool_bytes:
      return jit::budgets.device_pool_bytes;
    case Cache::disk_bytes:
      return jit::disk_budget();
  }
  ir::fail<ValueError>("there is no cache {}", static_cast<int>(cache));
}

}  // namespace

std::int64_t cache_limit(Cache cache, SourceLine line) {
  const ir::CallSite site("cache_limit", line);
  return budget_of(cache).limit();
}

void set_cache_limit(Cache cache, std::int64_t limit, SourceLine line) {
  const ir::CallSite site("set_cache_limit", line);
  if (limit < 0) ir::fail<ValueError>("the limit must be at least 0, not {}", limit);
  budget_of(cache).set_limit(limit);
}

std::int64_t cache_usage(Cache cache, SourceLine line) {
  const ir::CallSite site("cache_usage", line);
  return budget_of(cache).used();
}

std::filesystem::path disk_cache_folder() {
  const jit::DiskCache* cache = jit::DiskCache::of_user();
  return cache != nullptr ? cache->folder() : std::filesystem::path();
}

NoCompiles::NoCompiles() noexcept { jit::add_bans(1); }

NoCompiles::~NoCompiles() { jit::add_bans(-1); }

}  // namespace weft
