#include "jit/runtime/pool.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

#include "ir/diagnostics.h"
#include "ir/sanitizers.h"
#include "jit/runtime/budget.h"
#include "jit/runtime/quotas.h"

namespace weft::jit {
namespace {

constexpr std::int64_t page = 4 << 10;
constexpr std::int64_t huge_page = 2 << 20;
constexpr std::size_t pool_blocks = 256;
// As a multiple of the most that was ever in use. A sweep over sizes would leave a block of each behind.
constexpr std::int64_t most_hoarded = 4;

std::int64_t round_up(std::int64_t bytes, std::int64_t unit) { return (bytes + unit - 1) / unit * unit; }

Block map_block(std::int64_t bytes) {
  const std::int64_t unit = bytes >= huge_page ? huge_page : page;
  // Four sizes to a doubling, so that a tensor a little larger than the last finds its pages mapped.
  const auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 4);
  const std::int64_t capacity = round_up(bytes, std::max(unit, step));
  const std::int64_t slack = unit - page;  // Room to start on a multiple of the unit.
  void* mapped = mmap(nullptr, capacity + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return {};
  const auto address = reinterpret_cast<std::intptr_t>(mapped);
  const std::int64_t lead = round_up(address, unit) - address;
  std::byte* start = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  if (slack > lead) munmap(start + capacity, slack - lead);
  // A last huge page would be resident in full, however little of it is used.
  if (unit == huge_page) madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  return {start, capacity};
}

std::int64_t machine_bytes() {
  struct sysinfo system{};
  sysinfo(&system);
  const auto total = static_cast<std::int64_t>((system.totalram + system.totalswap) * system.mem_unit);
  return std::min(total, read_quotas().memory_bytes);
}

// Freed blocks whose pages are still mapped, oldest first.
class Pool {
 public:
  static Pool& shared() {
    static Pool& pool = *new Pool;  // Never freed, since a static tensor may outlive it.
    return pool;
  }

  Block take(std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    if (bytes > limit_ - lent_) {
      ir::fail<LimitError>("cannot allocate {} bytes; {} are in use, and the limit is {}", bytes, lent_,
                           limit_);
    }
    const Block block = find_or_map(bytes);
    if (block.start == nullptr) ir::fail<LimitError>("cannot allocate {} bytes; the system refuses", bytes);
    most_lent_ = std::max(most_lent_, lent_ += block.capacity);
    ir::sanitizers::allow(block.start, bytes);
    ir::sanitizers::forbid(block.start + bytes, block.capacity - bytes);
    return block;
  }

  void give_back(Block block) noexcept {
    ir::sanitizers::forbid(block.start, block.capacity);
    const std::lock_guard lock(mutex_);
    blocks_.push_back(block);
    budgets.pool_bytes.add(block.capacity);
    lent_ -= block.capacity;
    trim(std::min({budgets.pool_bytes.limit(), most_hoarded * most_lent_, limit_ - lent_}));
  }

  std::int64_t limit() {
    const std::lock_guard lock(mutex_);
    return limit_;
  }

  void set_limit(std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    limit_ = bytes;
    trim(limit_ - lent_);
  }

  bool has_headroom(std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    const Block probe = map_or_trim(bytes);
    return probe.start != nullptr && munmap(probe.start, probe.capacity) == 0;
  }

 private:
  Pool() {
    blocks_.reserve(pool_blocks + 1);  // So that giving a block back cannot throw.
    budgets.pool_bytes.trim_with([] {
      const std::lock_guard lock(shared().mutex_);
      shared().trim(budgets.pool_bytes.limit());
    });
  }

  Block find_or_map(std::int64_t bytes) {
    // The newest that fits is the likeliest to be in cache.
    const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const Block& block) {
      return block.capacity >= bytes && block.capacity <= 2 * bytes;
    });
    if (found == blocks_.rend()) {
      trim(limit_ - lent_ - bytes);
      return map_or_trim(bytes);
    }
    const Block block = *found;
    blocks_.erase(std::next(found).base());
    budgets.pool_bytes.add(-block.capacity);
    return block;
  }

  Block map_or_trim(std::int64_t bytes) {
    if (const Block fresh = map_block(bytes); fresh.start != nullptr) return fresh;
    trim(0);
    return map_block(bytes);
  }

  void trim(std::int64_t limit) noexcept {
    while (!blocks_.empty() && (budgets.pool_bytes.used() > limit || blocks_.size() > pool_blocks)) {
      ir::sanitizers::allow(blocks_.front().start, blocks_.front().capacity);
      munmap(blocks_.front().start, blocks_.front().capacity);
      budgets.pool_bytes.add(-blocks_.front().capacity);
      blocks_.erase(blocks_.begin());
    }
  }

  std::mutex mutex_;
  std::vector<Block> blocks_;
  std::int64_t limit_ = machine_bytes();
  std::int64_t lent_ = 0;
  std::int64_t most_lent_ = 0;
};

}  // namespace

Block take_block(std::int64_t bytes) { return Pool::shared().take(bytes); }

void give_back(Block block) noexcept { Pool::shared().give_back(block); }

std::int64_t memory_limit() { return Pool::shared().limit(); }

void set_memory_limit(std::int64_t bytes) {
  constexpr std::int64_t beyond_any_address = std::int64_t{1} << 60;  // Rounding it up cannot overflow.
  Pool::shared().set_limit(std::min(bytes, beyond_any_address));
}

void require_headroom(std::int64_t bytes, std::string_view purpose) {
  if (!Pool::shared().has_headroom(bytes))
    ir::fail<LimitError>("{} may take {} bytes, which the system refuses", purpose, bytes);
}

}  // namespace weft::jit
