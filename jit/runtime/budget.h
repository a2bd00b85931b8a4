#pragma once

#include <atomic>
#include <cstdint>

namespace weft::jit {

/// How much one cache may hold, and how much it does. Any thread may use it.
class Budget {
 public:
  /// Evicts until the cache is within its budget.
  using Trim = void (*)();

  /// An unused budget.
  explicit constexpr Budget(std::int64_t limit) noexcept : limit_(limit) {}

  /// The most that the cache may hold.
  [[nodiscard]] std::int64_t limit() const noexcept { return limit_.load(std::memory_order_relaxed); }
  /// What it holds.
  [[nodiscard]] std::int64_t used() const noexcept { return used_.load(std::memory_order_relaxed); }
  /// Whether it has to evict.
  [[nodiscard]] bool is_exceeded() const noexcept { return used() > limit(); }

  /// Counts what the cache took in, or gave up if `amount` is negative.
  void add(std::int64_t amount) noexcept { used_.fetch_add(amount, std::memory_order_relaxed); }
  /// Has set_limit() call `trim` from now on.
  void trim_with(Trim trim) noexcept { trim_ = trim; }
  /// Changes the limit, and evicts what lies above it.
  void set_limit(std::int64_t limit) {
    limit_ = limit;
    if (const Trim trim = trim_) trim();
  }

 private:
  std::atomic<std::int64_t> limit_;
  std::atomic<std::int64_t> used_{0};
  std::atomic<Trim> trim_{nullptr};
};

/// The budgets behind weft::Cache, which says what each counts.
struct Budgets {
  Budget traces{64};
  Budget plans{1024};
  // A kernel takes at least two pages in two mappings, and a process may have only about 65,000 mappings.
  Budget code_bytes{std::int64_t{64} << 20};
  Budget packed_bytes{std::int64_t{8} << 30};
  Budget pool_bytes{std::int64_t{1} << 30};
  Budget device_pool_bytes{std::int64_t{16} << 30};
  Budget disk_bytes{std::int64_t{256} << 20};
};

/// The one set of budgets.
inline constinit Budgets budgets;

}  // namespace weft::jit
