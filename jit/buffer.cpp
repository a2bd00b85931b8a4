#include "jit/buffer.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "ir/diagnostics.h"
#include "jit/stats.h"

namespace weft::jit {
namespace {

constexpr std::int64_t cache_line = 64;
constexpr std::int64_t page = 4 << 10;
constexpr std::int64_t huge_page = 2 << 20;
// From here on malloc would hand a freed block back to the system, and the next one would fault anew.
constexpr std::int64_t least_pooled = 64 << 10;
constexpr std::int64_t pool_bytes = 1 << 30;
constexpr std::size_t pool_blocks = 256;

std::int64_t round_up(std::int64_t bytes, std::int64_t unit) { return (bytes + unit - 1) / unit * unit; }

// More than this could only be had by overcommitting, and touching it would kill the process.
std::int64_t machine_bytes() {
  static const std::int64_t total = [] {
    struct sysinfo system{};
    sysinfo(&system);
    return static_cast<std::int64_t>((system.totalram + system.totalswap) * system.mem_unit);
  }();
  return total;
}

struct Block {
  std::byte* start = nullptr;
  std::int64_t capacity = 0;
};

Block map_block(std::int64_t bytes) {
  const std::int64_t unit = bytes >= huge_page ? huge_page : page;
  const std::int64_t capacity = round_up(bytes, unit);
  const std::int64_t slack = unit - page;  // Room to start on a multiple of the unit.
  void* mapped = mmap(nullptr, capacity + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return {};
  const auto address = reinterpret_cast<std::intptr_t>(mapped);
  const std::int64_t lead = round_up(address, unit) - address;
  std::byte* start = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  if (slack > lead) munmap(start + capacity, slack - lead);
  if (unit == huge_page) madvise(start, capacity, MADV_HUGEPAGE);
  return {start, capacity};
}

// Freed blocks whose pages are still mapped, oldest first.
class Pool {
 public:
  Pool() { blocks_.reserve(pool_blocks + 1); }  // So that giving a block back cannot throw.

  Block take(std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    // The newest that fits is the likeliest to be in cache.
    const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const Block& block) {
      return block.capacity >= bytes && block.capacity <= 2 * bytes;
    });
    if (found == blocks_.rend()) {
      if (const Block fresh = map_block(bytes); fresh.start != nullptr) return fresh;
      trim(0);
      return map_block(bytes);
    }
    const Block block = *found;
    blocks_.erase(std::next(found).base());
    held_ -= block.capacity;
    return block;
  }

  void give_back(Block block) noexcept {
    const std::lock_guard lock(mutex_);
    blocks_.push_back(block);
    held_ += block.capacity;
    trim(pool_bytes);
  }

 private:
  void trim(std::int64_t limit) noexcept {
    while (held_ > limit || blocks_.size() > pool_blocks) {
      munmap(blocks_.front().start, blocks_.front().capacity);
      held_ -= blocks_.front().capacity;
      blocks_.erase(blocks_.begin());
    }
  }

  std::mutex mutex_;
  std::vector<Block> blocks_;
  std::int64_t held_ = 0;
};

Pool& pool() {
  static Pool& shared = *new Pool;  // Never freed, since a static tensor may outlive it.
  return shared;
}

}  // namespace

Buffer allocate_host(std::int64_t bytes) {
  // Small blocks are aligned by hand, which is several times faster than aligned_alloc.
  const bool pooled = bytes >= least_pooled;
  Block block;
  if (!pooled) {
    block.start = static_cast<std::byte*>(std::malloc(bytes + cache_line));
  } else if (bytes <= machine_bytes()) {
    block = pool().take(bytes);
  }
  if (block.start == nullptr) {
    ir::fail<LimitError>("cannot allocate {} bytes; the machine has {} in all", bytes, machine_bytes());
  }
  counters().add_bytes(bytes);
  const auto release = [block, bytes, pooled](std::byte*) {
    counters().add_bytes(-bytes);
    pooled ? pool().give_back(block) : std::free(block.start);
  };
  const auto address = reinterpret_cast<std::intptr_t>(block.start);
  return {{block.start + (round_up(address, cache_line) - address), release}, bytes};
}

}  // namespace weft::jit
