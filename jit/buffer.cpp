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

// Owns one block, and counts it as in use.
class Allocation {
 public:
  explicit Allocation(std::int64_t bytes) : bytes_(bytes) {
    // Small blocks are aligned by hand, which is several times faster than aligned_alloc.
    if (bytes < least_pooled) {
      block_.start = static_cast<std::byte*>(std::malloc(bytes + cache_line));
    } else if (bytes <= machine_bytes()) {
      block_ = pool().take(bytes);
    }
    if (block_.start == nullptr) {
      ir::fail<LimitError>("cannot allocate {} bytes; the machine has {} in all", bytes, machine_bytes());
    }
    counters().add_bytes(bytes);
  }

  ~Allocation() {
    counters().add_bytes(-bytes_);
    bytes_ < least_pooled ? std::free(block_.start) : pool().give_back(block_);
  }

  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  [[nodiscard]] std::byte* get() const {
    const auto address = reinterpret_cast<std::intptr_t>(block_.start);
    return block_.start + (round_up(address, cache_line) - address);
  }

 private:
  Block block_;
  std::int64_t bytes_;
};

// One control block holds the memory's owner and its packed forms.
template <class Owner, class Source>
Buffer make_buffer(Source source, std::int64_t bytes) {
  struct Shared {
    Shared(Source from, std::int64_t size) : owner(std::move(from)), packed(size) {}
    Owner owner;
    PackedForms packed;
  };
  const auto shared = std::make_shared<Shared>(std::move(source), bytes);
  return {.memory = {shared, shared->owner.get()}, .bytes = bytes, .packed = &shared->packed};
}

}  // namespace

Buffer PackedForms::find_or_make(std::string_view key, const std::function<Buffer()>& make) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = forms_.find(key); found != forms_.end()) return found->second;
  }
  Buffer made = make();  // Without the lock, since it may run a parallel loop.
  const std::lock_guard lock(mutex_);
  if (made.bytes <= room_ && forms_.emplace(key, made).second) room_ -= made.bytes;
  return made;
}

Buffer allocate_host(std::int64_t bytes) { return make_buffer<Allocation>(bytes, bytes); }

Buffer adopt_host(std::shared_ptr<std::byte> memory, std::int64_t bytes) {
  return make_buffer<std::shared_ptr<std::byte>>(std::move(memory), bytes);
}

}  // namespace weft::jit
