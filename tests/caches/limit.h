#pragma once

#include <weft/cache.h>

/// Sets the limit of a cache for as long as it lives.
class ScopedLimit {
 public:
  ScopedLimit(weft::Cache cache, std::int64_t limit) : cache_(cache), usual_(weft::cache_limit(cache)) {
    weft::set_cache_limit(cache, limit);
  }
  ~ScopedLimit() { weft::set_cache_limit(cache_, usual_); }
  ScopedLimit(const ScopedLimit&) = delete;
  ScopedLimit& operator=(const ScopedLimit&) = delete;

 private:
  weft::Cache cache_;
  std::int64_t usual_;
};

/// Evicts every plan, so that a test's counts do not depend on the tests before it.
inline void forget_plans() { const ScopedLimit none(weft::Cache::plans, 0); }
